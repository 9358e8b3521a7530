# LUSR (Xing et al., 2021): a cycle-consistent VAE is trained on random play and frozen; SAC reads its general code.
extends: sac
neck: split_latent
random_agent_steps: 10_000
losses:
  cycle: {type: cycle_vae, augmentation: random_conv, batch_size: 64, unaugmented_pairs: 8}
updates:
  vae:
    minimize: {cycle: 1}
    learning_rate: 3e-4
  targets:
    average: {stem: null, encoder: null, neck: null}
phases:
  pretrain: {updates: 20_000, run: [vae]}
  learn:
    updates: 1000
    lr_scale: {stem: 0, encoder: 0, neck: 0}
