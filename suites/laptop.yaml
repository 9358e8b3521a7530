# usra_plus on the benchmark's six tasks. A run takes under half an hour of one CPU core, and the benchmark's data.
title: usra_plus on DMControl-GB
tasks: [walker-walk, walker-stand, cartpole-swingup, ball_in_cup-catch, finger-spin, cheetah-run]
seeds: [0, 1, 2, 3, 4]
methods: [usra_plus]
train:
  frames: 400k
  per_task:
    walker-stand: {frames: 240k}
    ball_in_cup-catch: {frames: 240k}
    finger-spin: {frames: 280k}
    cheetah-run: {frames: 500k}
evaluate:
  episodes: 30
  curves: {domains: [train], episodes: 4, points: 10}
