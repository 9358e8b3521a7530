# SODA (Hansen and Wang, 2021): RAD, with overlaid images seen by an auxiliary loss alone.
extends: rad
losses:
  consistency: {type: soda, augmentation: overlay}
updates:
  auxiliary:
    minimize: {consistency: 1}
    every: 2
    learning_rate: 3e-4
phases:
  pretrain: {run: [critic, actor, targets, auxiliary]}
  learn: {run: [critic, actor, targets, auxiliary]}
