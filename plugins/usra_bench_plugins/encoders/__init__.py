from usra_bench.hookspecs import Components
from usra_bench_plugins.encoders.convolutional import Deep, Small

COMPONENTS: Components = {
    "deep": Deep,
    "small": Small,
}
