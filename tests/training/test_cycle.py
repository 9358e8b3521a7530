import numpy as np
import pytest
import torch

from usra_bench_plugins.losses.cycle import encode
from usra_bench_plugins.necks.split_latent import Codes


@pytest.fixture
def trainer(make_trainer):
    return make_trainer("usra")


def test_a_pair_shares_its_domain_and_pairs_differ(trainer):
    same = torch.rand(1, 9, 24, 24).expand(16, -1, -1, -1)
    images = trainer.learner.losses["cycle"].in_domains(same)
    assert torch.equal(images[:4], same[:4])
    assert torch.equal(images[0::2], images[1::2])
    assert len({float(image.sum()) for image in images}) == 1 + 6


@torch.no_grad()
def test_the_forward_cycle_rebuilds_each_image_with_its_own_and_its_partners_look(trainer, monkeypatch):
    loss, images = trainer.learner.losses["cycle"], torch.rand(4, 9, 24, 24)
    codes, noise = Codes(torch.randn(4, 32), torch.randn(4, 32), 30 * torch.randn(4, 8)), torch.randn(4, 32)
    monkeypatch.setattr(torch, "randn_like", lambda _: noise)
    reconstruction, kl = loss.forward_cycle(images, codes)

    posterior = torch.distributions.Normal(codes.general, codes.log_variance.exp().sqrt())
    general = posterior.mean + posterior.stddev * noise
    errors = [
        (loss.decoder(general[[i]], codes.specific[[j]]) - images[i]).square().mean()
        for i, partner in enumerate([1, 0, 3, 2])
        for j in (i, partner)
    ]
    assert reconstruction == pytest.approx(2 * np.mean(errors), rel=1e-5)
    assert kl == pytest.approx(
        torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1)).sum() / 4
    )


def test_the_reverse_cycle_compares_two_domains_and_trains_only_the_encoder(trainer, monkeypatch):
    loss, networks = trainer.learner.losses["cycle"], trainer.model.networks
    codes, drawn = Codes(torch.zeros(4, 32), None, 30 * torch.randn(4, 8)), torch.randn(2, 32)
    monkeypatch.setattr(torch, "randn_like", lambda _: drawn)
    value = loss.reverse_cycle(networks, codes)
    first, second = (
        encode(networks, loss.decoder(drawn, codes.specific[rows])).general for rows in ([0, 2], [3, 1])
    )
    assert value.item() == pytest.approx((first - second).abs().mean().item(), rel=1e-4)
    value.backward()
    assert {n.split(".")[0] for n, p in trainer.model.parts().items() if p.grad is not None} == {
        "encoder",
        "neck",
    }
