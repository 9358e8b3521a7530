# MaDi (Grooten et al., 2024): SVEA with overlay, behind a mask that the critic's loss trains.
extends: svea_overlay
stem: soft_mask
updates:
  targets:
    average: {stem: null}  # The target critic looks through the online mask.
