# USRA, SVEA and LUSR, shrunk until nine runs take under five minutes on two cores. It needs no data.
extends: table1
title: Quickstart
seeds: [0, 1, 2]
methods:
  LUSR:
    random_agent_steps: 1000
    losses: {cycle: {batch_size: 16, unaugmented_pairs: 4}}
    updates: {vae: {learning_rate: 1e-3}}
    phases: {pretrain: {updates: 500}, learn: {updates: 0}}
scale:
  image_size: 32
  stacked_images: 2
  action_repeat: 10
  encoder: {type: small, channels: [16, 16], kernels: [4, 3], strides: [4, 1], normalized: true, final_relu: false}
  agent: {projection: 32, hidden: 128, temperature: 0.02}
  losses: {cycle: {decoder_channels: 16, kl_weight: 0.1}}
  batch_size: 32
  n_step: 2
  discount: 0.85
  environments: 4
  agent_steps_per_update: 4
  random_agent_steps: 500
  updates: {targets: {average: {critic.heads: 0.05}}}
  phases: {pretrain: {updates: 100}}
train:
  frames: 160_000
evaluate:
  episodes: 4
  curves: {episodes: 1, points: 4}
assets: synthetic
