# RAD (Laskin et al., 2020) with random crop.
extends: sac
render_margin: 16
augmentation: random_crop
