# DrQ-v2 (Yarats et al., 2021) with its default settings. docs/methods.md gives those for walker and cheetah.
action_repeat: 2
encoder: {type: deep, layers: 4, centred: true, final_relu: true}
agent: ddpg
augmentation: random_shift
losses:
  value: temporal_difference
  policy: {type: policy, features: shared}
batch_size: 256
n_step: 3
learning_rate: 1e-4
random_agent_steps: 2000
agent_steps_per_update: 2
updates:
  critic:
    minimize: {value: 1}
  actor:
    minimize: {policy: 1}
  targets:
    average: {critic: 0.01}
phases:
  pretrain: {updates: 0, run: [critic, actor, targets]}
  learn: {run: [critic, actor, targets]}
