# SimGRL (Song et al., 2024): the first layers see each image alone, and the overlay moves.
extends: svea_overlay
stem: per_image
encoder: {type: deep, layers: 8}
losses:
  value: {augmentation: {slide: 0.0714}}  # 6 px of 84
