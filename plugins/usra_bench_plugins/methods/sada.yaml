# SADA (Almuzairee et al., 2024): actor and critic both learn from photometric and geometric augmentations.
extends: drqv2
agent: {type: sac, projection: 50}
n_step: 1
learning_rate: 5e-4
losses:
  value:
    type: svea
    alpha: 0.25  # A half for each view, averaged over the two Q heads.
    beta: 0.25
    augmentation:
      type: choice
      of:
        - random_conv
        - overlay
        - {type: chain, of: [random_conv, overlay]}
        - random_rotation
        - random_translation
        - {type: chain, of: [random_rotation, random_translation]}
  policy: {features: both_views}
