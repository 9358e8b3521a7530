import numpy as np
import pytest
import torch


@pytest.mark.parametrize(("size", "newest"), [(10, 9), (10, 3)], ids=["filling", "wrapped"])
@pytest.mark.parametrize("power", [0, 2])
def test_recent_draws_each_transition_by_a_power_of_its_rank(registry, size, newest, power):
    torch.manual_seed(0)
    sampler = registry.build("sampler", {"type": "recent", "power": power})
    sampler.added(torch.tensor([newest - 1, newest]), 0.5)
    rows, weights = sampler.draw(100_000, torch.tensor(size))
    oldest_first = np.roll(np.bincount(rows, minlength=size), -newest - 1) / len(rows)
    np.testing.assert_allclose(oldest_first, np.diff(np.linspace(0, 1, size + 1) ** (power + 1)), atol=0.004)
    assert (weights == 1).all()
