# Every part of the harness in under a minute. Nothing has time to learn.
title: Smoke test
tasks: [walker-walk]
seeds: [0, 1]
methods:
  USRA: {extends: usra}
  SVEA: {extends: svea}
  LUSR:
    extends: lusr
    losses: {cycle: {batch_size: 16, unaugmented_pairs: 2}}
    phases: {learn: {updates: 10}}
scale:
  image_size: 32
  encoder: small
  agent: {projection: 16, hidden: 32}
  batch_size: 16
  random_agent_steps: 200
  agent_steps_per_update: 4
  phases: {pretrain: {updates: 10}}
train:
  frames: 1600
evaluate:
  domains: [train, color_easy, color_hard, video_easy, video_hard]
  episodes: 1
  curves: {episodes: 1, points: 2}
assets: synthetic
