# USRA, SVEA and LUSR, shrunk until nine runs take about five minutes on two cores. It needs no data.
extends: table1
title: Quickstart
seeds: [0, 1, 2]
methods:
  LUSR:
    losses: {cycle: {batch_size: 16, unaugmented_pairs: 4}}
    updates: {vae: {learning_rate: 1e-3}}
    phases: {pretrain: {updates: 300}, learn: {updates: 0}}
scale:
  image_size: 32
  stacked_images: 2
  action_repeat: 6
  encoder: {type: small, channels: [16, 16], kernels: [4, 3], strides: [4, 1], normalized: true, final_relu: false}
  agent: {projection: 50, hidden: 256, temperature: 0.03}
  losses: {cycle: {decoder_channels: 16, kl_weight: 0.1}}
  batch_size: 64
  n_step: 3
  discount: 0.93
  environments: 4
  agent_steps_per_update: 4
  random_agent_steps: 1000
  updates: {targets: {average: {critic.heads: 0.05}}}
  phases: {pretrain: {updates: 200}}
train:
  frames: 70_000
evaluate:
  episodes: 4
  curves: {episodes: 1, points: 4}
assets: synthetic
