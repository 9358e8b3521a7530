# usra_plus at the benchmark's image size, on a network sized for minutes on a GPU. It has not been run.
extends: table1
title: usra_plus on walker-walk
methods:
  USRA: null
  SVEA: null
  LUSR: null
  usra_plus: {extends: usra_plus}
scale:
  encoder: {type: small, channels: [32, 64, 64, 64, 64], kernels: [3, 3, 3, 3, 3], strides: [2, 2, 1, 2, 1]}
  agent: {hidden: 512}
  batch_size: 256
  n_step: 3
  learning_rate: 5e-4
train:
  frames: 500_000
