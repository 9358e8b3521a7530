# Figure 3 of the USRA paper at CPU scale. Its headline cell is table1-cpu's USRA, and is trained only once.
extends: table1-cpu
title: Pretraining augmentation by encoder learning rate, at CPU scale
methods:
  SVEA: null
  LUSR: null
  USRA:
    grid:
      losses.cycle.augmentation: [random_conv, color_jitter]
      phases.learn.lr_scale.encoder: [0.1, 1.0]
