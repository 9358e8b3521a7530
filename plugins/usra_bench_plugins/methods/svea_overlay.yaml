# SVEA (Hansen et al., 2021) with overlay. Set losses.value.augmentation.photographs to use Places365.
extends: svea
losses:
  value: {augmentation: overlay}
