# Soft actor-critic from pixels, as DMC-GB configures it. Most other methods extend this one.
encoder: deep
agent: sac
losses:
  value: temporal_difference
  policy: policy
updates:
  critic:
    minimize: {value: 1}
  actor:
    minimize: {policy: 1}
    every: 2
    parts:
      temperature: {learning_rate: 1e-4, beta1: 0.5}
  targets:
    average: {stem: 0.05, encoder: 0.05, neck: 0.05, critic.projection: 0.05, critic.heads: 0.01}
    every: 2
phases:
  pretrain: {updates: 1000, run: [critic, actor, targets]}
  learn: {run: [critic, actor, targets]}
