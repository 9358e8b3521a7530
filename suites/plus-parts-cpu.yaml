# usra_plus with one part taken away or added. Its first row's runs are plus-cpu's.
extends: plus-cpu
title: The parts of usra_plus, at CPU scale
methods:
  USRA: null
  SVEA: null
  SVEA, overlay: null
  No tie:
    extends: usra_plus
    losses: {value: {tie: 0}}
  No replaced background:
    extends: usra_plus
    losses: {value: {augmentation: {of: [{type: overlay, slide: 0.05}, random_conv], weights: [0.8, 0.2]}}}
  Actor on the original alone:
    extends: usra_plus
    losses: {policy: {features: shared}}
  1-step returns:
    extends: usra_plus
    n_step: 1
  With per-image first layers:
    extends: usra_plus
    stem: {type: per_image, layers: 1, channels: 8}
    encoder: {kernels: [3, 3], strides: [2, 3]}
  With cycle pretraining:
    extends: usra_plus
    neck: {type: split_latent, emit: input}
    losses:
      cycle:
        type: cycle_vae
        augmentation: {type: replace_background, recolour: 0.5}
        decoder_channels: 16
        kl_weight: 0.3
    updates:
      joint: {minimize: {cycle: 1, value: 1}}
    phases: {pretrain: {run: [joint, actor, targets]}}
