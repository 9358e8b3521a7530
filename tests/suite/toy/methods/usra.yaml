extends: svea
neck: {type: split, emit: input}
losses:
  cycle: {type: cycle, augmentation: shift}
updates:
  joint: {minimize: {cycle: 1, value: 1}}
phases:
  pretrain: {updates: 1000, run: [joint, targets]}
  learn: {lr_scale: {encoder: 0.1}}
