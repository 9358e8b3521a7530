from usra_bench.hookspecs import Components
from usra_bench_plugins.losses.cycle import CycleVae
from usra_bench_plugins.losses.imitation import Imitation, SelfImitation
from usra_bench_plugins.losses.inverse_dynamics import InverseDynamics
from usra_bench_plugins.losses.policy import PolicyImprovement
from usra_bench_plugins.losses.redrawing import Redrawing
from usra_bench_plugins.losses.saliency import Attribution, Sgqn
from usra_bench_plugins.losses.value import Drq, Svea, TemporalDifference, TiedSvea
from usra_bench_plugins.losses.views import Curl, Soda

COMPONENTS: Components = {
    "temporal_difference": TemporalDifference,
    "drq": Drq,
    "svea": Svea,
    "tied_svea": TiedSvea,
    "policy": PolicyImprovement,
    "cycle_vae": CycleVae,
    "curl": Curl,
    "soda": Soda,
    "inverse_dynamics": InverseDynamics,
    "sgqn": Sgqn,
    "attribution": Attribution,
    "imitation": Imitation,
    "self_imitation": SelfImitation,
    "redrawing": Redrawing,
}
