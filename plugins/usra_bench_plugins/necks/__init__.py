from usra_bench.hookspecs import Components
from usra_bench_plugins.necks.branch import Branch
from usra_bench_plugins.necks.projection import Projection
from usra_bench_plugins.necks.split_latent import SplitLatent
from usra_bench_plugins.necks.standardized import Standardized

COMPONENTS: Components = {
    "split_latent": SplitLatent,
    "branch": Branch,
    "projection": Projection,
    "standardized": Standardized,
}
