# SVEA that learns to see, and act on, a body in front of generated clutter as it does at home. It needs no data set.
extends: svea
losses:
  value:
    type: tied_svea
    augmentation:
      type: choice
      of: [{type: replace_background, recolour: 0.5}, {type: overlay, slide: 0.05}, random_conv]
      weights: [0.6, 0.2, 0.2]
  policy: {features: both_views}
