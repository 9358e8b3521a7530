# Table I at a scale that a CPU can train, on the benchmark's own data. docs/results.md gives its pilots.
extends: table1
title: USRA, SVEA and LUSR on walker-walk, at CPU scale
methods:
  LUSR:
    random_agent_steps: 5000
    losses: {cycle: {batch_size: 32, unaugmented_pairs: 8, reconstruction_weight: 4000}}
    updates: {vae: {learning_rate: 1e-3}}
    phases: {pretrain: {updates: 3000}}
scale:
  image_size: 40
  stacked_images: 2
  encoder: {type: small, channels: [16, 32], kernels: [4, 3], strides: [3, 2], normalized: true, final_relu: false}
  # A cooler start learns sooner, but settles on crawling.
  agent: {projection: 50, hidden: 256, temperature: 0.15}
  losses: {cycle: {decoder_channels: 16, kl_weight: 0.3}}
  batch_size: 64
  n_step: 3
  discount: 0.96
  environments: 4
  agent_steps_per_update: 4
  updates: {targets: {average: {critic.heads: 0.02}}}
train:
  frames: 320_000
evaluate:
  curves: {episodes: 4, points: 10}
