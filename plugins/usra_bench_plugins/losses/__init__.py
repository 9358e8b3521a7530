from usra_bench.hookspecs import Components
from usra_bench_plugins.losses.cycle import CycleVae
from usra_bench_plugins.losses.policy import PolicyImprovement
from usra_bench_plugins.losses.value import Svea, TemporalDifference

COMPONENTS: Components = {
    "temporal_difference": TemporalDifference,
    "svea": Svea,
    "policy": PolicyImprovement,
    "cycle_vae": CycleVae,
}
