# Table I at a scale that a CPU can train, on the benchmark's own data.
extends: [table1, cpu-scale]
title: USRA, SVEA and LUSR on walker-walk, at CPU scale
methods:
  LUSR:
    random_agent_steps: 5000
    losses: {cycle: {batch_size: 32, unaugmented_pairs: 8}}
    updates: {vae: {learning_rate: 1e-3}}
    phases: {pretrain: {updates: 8000}}
scale:
  agent: {temperature: 0.03}
  losses: {cycle: {decoder_channels: 16, kl_weight: 0.3}}
  discount: 0.97
  updates: {targets: {average: {critic.heads: 0.02}}}
evaluate:
  curves: {episodes: 4, points: 10}
