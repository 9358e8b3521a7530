# As small as a run can be and still cross an episode's end, with time spent in every phase.
title: Tiny
tasks: walker-walk
seeds: 0
methods: svea
scale:
  image_size: 24
  encoder: small
  agent: {projection: 8, hidden: 16}
  batch_size: 8
  random_agent_steps: 100
  agent_steps_per_update: 16
  phases: {pretrain: {updates: 4}}
train: {frames: 1200}
evaluate:
  domains: train
  episodes: 1
  curves: {domains: train, episodes: 1, points: 1}
  media: false
assets: synthetic
