from usra_bench.hookspecs import Components
from usra_bench_plugins.domains.train import Train

COMPONENTS: Components = {"train": Train}
