# Shows that every baseline learns, on one seed at CPU scale. It is a check, and ranks nothing.
extends: [dmcgb, cpu-scale]
title: Every baseline on cartpole-swingup
tasks: [cartpole-swingup]
seeds: [0]
methods:
  # table1 covers these three.
  SVEA: null
  LUSR: null
  USRA: null
  # At their own repeat of 2, this budget would cost these two four times as many updates as the rest.
  DrQ-v2: {action_repeat: 8, learning_rate: 5e-4, agent: {noise_agent_steps: 3000}, random_agent_steps: 1000}
  SADA: {action_repeat: 8, random_agent_steps: 1000}
train:
  frames: 48_000
evaluate:
  domains: [train]
  episodes: 10
  curves: {domains: [train], episodes: 2, points: 5}
  media: false
assets: synthetic
