# USRA (Hearn et al., 2022): the cycle losses join SVEA in pretraining, then the encoder is fine-tuned slowly.
extends: svea
neck: {type: split_latent, emit: input}
losses:
  cycle: {type: cycle_vae, augmentation: random_conv}
updates:
  joint:
    minimize: {cycle: 1, value: 1}  # Eq. 6
  targets:
    average: {neck: null}
phases:
  pretrain: {run: [joint, actor, targets]}
  learn:
    lr_scale: {encoder: 0.1}
