# PAD (Hansen et al., 2020), adapting at test time. It shares its training run with pad_unadapted.
extends: pad_unadapted
adapt: {loss: inverse_dynamics}
