# A toy method.
encoder: {type: deep, channels: 64}
agent: sac
batch_size: 256
losses:
  value: {type: value, augmentation: shift}
updates:
  critic: {minimize: {value: 1}}
  targets: {average: {encoder: 0.05, critic.heads: 0.01}}
phases:
  learn: {run: [critic, targets]}
