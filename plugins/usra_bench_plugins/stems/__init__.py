from usra_bench.hookspecs import Components
from usra_bench_plugins.stems.per_image import PerImage, SoftMask

COMPONENTS: Components = {
    "per_image": PerImage,
    "soft_mask": SoftMask,
}
