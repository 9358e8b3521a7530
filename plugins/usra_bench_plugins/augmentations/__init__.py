from usra_bench.hookspecs import Components

COMPONENTS: Components = {}
