# One strong augmentation at a time: in SVEA's value loss, and as the domains of USRA's pretraining.
extends: table1
title: Strong augmentations on walker-walk
methods:
  - DrQ: {extends: drq}
  - SVEA:
      extends: svea
      grid:
        losses.value.augmentation:
          [random_conv, color_jitter, overlay, replace_background, mixup, cutmix, random_rotation]
  - USRA:
      extends: usra
      grid:
        losses.cycle.augmentation: [random_conv, color_jitter, overlay, mixup, cutmix]
