# The example's components together, and mixed with the built-in ones. Nothing has time to learn.
extends: smoke
title: The example plugin
seeds: [0]
methods:
  - SVEA
  - SVEA with cutout: {extends: svea, losses: {value: {augmentation: example_cutout}}}
  - Example: {extends: example, encoder: {type: example_residual, channels: [8, 8]}}
evaluate:
  domains: [train, color_hard]
