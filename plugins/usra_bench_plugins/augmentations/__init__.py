from usra_bench.hookspecs import Components
from usra_bench_plugins.augmentations.background import ReplaceBackground
from usra_bench_plugins.augmentations.color_jitter import ColorJitter
from usra_bench_plugins.augmentations.combinators import Chain, Choice
from usra_bench_plugins.augmentations.geometry import RandomRotation, RandomTranslation
from usra_bench_plugins.augmentations.mixing import CutMix, MixUp
from usra_bench_plugins.augmentations.overlay import Overlay
from usra_bench_plugins.augmentations.random_conv import RandomConv
from usra_bench_plugins.augmentations.windows import RandomCrop, RandomShift

COMPONENTS: Components = {
    "random_shift": RandomShift,
    "random_crop": RandomCrop,
    "random_conv": RandomConv,
    "color_jitter": ColorJitter,
    "overlay": Overlay,
    "replace_background": ReplaceBackground,
    "choice": Choice,
    "chain": Chain,
    "random_rotation": RandomRotation,
    "random_translation": RandomTranslation,
    "mixup": MixUp,
    "cutmix": CutMix,
}
