# SVEA (Hansen et al., 2021) with random convolution.
extends: drq
losses:
  value: {type: svea, augmentation: random_conv}
