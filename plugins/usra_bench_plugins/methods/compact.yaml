# A small agent that learns on one CPU core: SAC with a categorical LayerNorm critic, on images halved to 42 px.
observation: [images, actions]
stacked_actions: 2
action_repeat: 2
preprocessor: downscale
augmentation: {type: random_shift, pad: 1}
encoder: {type: small, channels: [16], kernels: [6], strides: [4], centre: 0.3, gain: 4, changes: 2}
neck: {type: projection, width: 48, squash: false}
agent:
  type: categorical_sac
  projection: 0
  hidden: 192
  heads: 1
  bins: 51
  temperature: 0.06
  entropy_share: 0.7
  inverse_dynamics: 2
losses:
  value: temporal_difference
  policy: {type: policy, features: shared}
updates:
  critic: {minimize: {value: 1}}
  actor: {minimize: {policy: 1}, every: 2}
  targets: {average: {critic: 0.04}, every: 2}
phases:
  learn: {updates: 200, run: [critic, actor, targets]}
learning_rate: {type: cosine, start: 3e-3, end: 3e-4}
sampler: recent
n_step: 3
discount: 0.97
environments: 8
random_agent_steps: 1500
agent_steps_per_update: 4
per_task:
  cartpole-swingup: {action_repeat: 4, discount: 0.98}
  ball_in_cup-catch: {action_repeat: 4}
  cheetah-run: {action_repeat: 4, discount: 0.98}
