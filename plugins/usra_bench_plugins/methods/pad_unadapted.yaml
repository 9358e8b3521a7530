# PAD (Hansen et al., 2020) as trained, evaluated with no adaptation: RAD with an inverse dynamics branch.
extends: rad
encoder: {type: deep, layers: 8}
neck: branch
losses:
  inverse_dynamics: inverse_dynamics
updates:
  auxiliary:
    minimize: {inverse_dynamics: 1}
    every: 2
phases:
  pretrain: {run: [critic, actor, targets, auxiliary]}
  learn: {run: [critic, actor, targets, auxiliary]}
