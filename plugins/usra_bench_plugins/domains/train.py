from usra_bench.contracts.scene import Domain


class Train(Domain):
    """The stock scene."""
