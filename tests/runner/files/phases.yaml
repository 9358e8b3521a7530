# The two methods whose phases differ most, for killing.
extends: tiny.yaml
methods:
  svea: null
  USRA:
    extends: usra
    losses: {cycle: {batch_size: 8, unaugmented_pairs: 2}}
    phases: {pretrain: {updates: 12}}
  LUSR:
    extends: lusr
    losses: {cycle: {batch_size: 8, unaugmented_pairs: 2}}
    phases: {pretrain: {updates: 20}, learn: {updates: 10}}
scale:
  random_agent_steps: 200
  agent_steps_per_update: 4
train: {frames: 1600}
evaluate:
  domains: [train, color_hard]
  curves: {points: 2}
  media: true
