# DrQ (Kostrikov et al., 2020) as in DMC-GB: random shift, with no averaging over extra views.
extends: sac
augmentation: random_shift
