# CURL (Srinivas et al., 2020): RAD with a contrastive loss between two crops.
extends: rad
losses:
  contrastive: curl
updates:
  auxiliary:
    minimize: {contrastive: 1}
phases:
  pretrain: {run: [critic, actor, targets, auxiliary]}
  learn: {run: [critic, actor, targets, auxiliary]}
