# The compact agent, acting on a drawing of the body alone. It learns to draw that whatever the background and colours.
extends: compact
preprocessor: redraw
encoder: {centre: 0}
losses:
  redrawing: redrawing
  imitation: self_imitation
updates:
  redraw:
    minimize: {redrawing: 1}
    learning_rate: {type: cosine, start: 4e-3, warm_up: 300}
    max_gradient_norm: 0.1
  imitate:
    minimize: {imitation: 1}
    learning_rate: {type: cosine, start: 1e-3, warm_up: 100}
phases:
  learn: {share: 0.85}
  redraw: {updates: 3000, run: [redraw], batch_size: 1}
  imitate: {explore: false, run: [imitate], batch_size: 64, agent_steps_per_update: 2}
