from usra_bench.hookspecs import Components
from usra_bench_plugins.encoders.convolutional import Deep, Small
from usra_bench_plugins.encoders.pretrained import Timm
from usra_bench_plugins.encoders.spectrum import Spectrum
from usra_bench_plugins.encoders.transformer import VisionTransformer

COMPONENTS: Components = {
    "deep": Deep,
    "small": Small,
    "vit": VisionTransformer,
    "timm": Timm,
    "spectrum": Spectrum,
}
