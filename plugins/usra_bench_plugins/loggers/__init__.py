from usra_bench.hookspecs import Components
from usra_bench_plugins.loggers.tensorboard import TensorBoard

COMPONENTS: Components = {"tensorboard": TensorBoard}
