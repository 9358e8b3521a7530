# Does an encoder that USRA trained on walker-walk (6 actions) help on tasks with other bodies and actions?
extends: table1
title: Transfer of USRA's walker-walk encoder
tasks: [cartpole-swingup, finger-spin]
methods:
  - From scratch: {extends: svea}
  - Frozen:
      extends: svea
      encoder_from: &walker {method: usra, task: walker-walk}
      phases: {pretrain: {lr_scale: {encoder: 0}}, learn: {lr_scale: {encoder: 0}}}
  - A tenth of the rate:
      extends: svea
      encoder_from: *walker
      phases: {pretrain: {lr_scale: {encoder: 0.1}}, learn: {lr_scale: {encoder: 0.1}}}
  - Full rate:
      extends: svea
      encoder_from: *walker
