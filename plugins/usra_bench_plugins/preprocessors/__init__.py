from usra_bench.hookspecs import Components
from usra_bench_plugins.preprocessors.downscale import Downscale
from usra_bench_plugins.preprocessors.redraw import Redraw

COMPONENTS: Components = {"downscale": Downscale, "redraw": Redraw}
