from usra_bench.hookspecs import Components
from usra_bench_plugins.renderers.opengl import OpenGL
from usra_bench_plugins.renderers.raycast import Raycast

COMPONENTS: Components = {"raycast": Raycast, "opengl": OpenGL}
