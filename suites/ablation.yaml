# Figure 3 of the USRA paper at its full scale. Its headline cell is table1's USRA, and is trained only once.
extends: table1
title: Pretraining augmentation by encoder learning rate
methods:
  SVEA: null
  LUSR: null
  USRA:
    grid:
      losses.cycle.augmentation: [random_conv, color_jitter]
      phases.learn.lr_scale.encoder: [0.1, 1.0]
