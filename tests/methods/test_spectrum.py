"""The encoder `spectrum` against scipy's cosine transform, and the neck `standardized` against numpy."""

import numpy as np
import pytest
import torch
from scipy.fft import dctn

from usra_bench_plugins.encoders.spectrum import Spectrum
from usra_bench_plugins.necks.standardized import Standardized


def spectrum(images):
    return Spectrum(images.shape[1:], images.shape[1], frequencies=5)(images)


def test_of_centred_images_it_is_the_cosine_transform_and_its_changes():
    images = torch.rand(2, 3, 12, 12).double()
    images += images.flip(2, 3)
    transform = dctn(images.numpy(), axes=(2, 3))[..., :5, :5] / 4 / (2 + np.hypot(*np.mgrid[:5, :5]))
    expected = np.concatenate([np.diff(transform, axis=1), transform[:, -1:]], axis=1)
    np.testing.assert_allclose(spectrum(images), expected, atol=1e-10)


def test_moving_a_body_changes_only_the_code_of_its_place():
    images = torch.zeros(1, 1, 24, 24).double()
    images[..., 8:14, 9:13] = 1e6 * torch.rand(6, 4)  # So bright that its centre is exact.
    change = (spectrum(images.roll((3, -5), (2, 3))) - spectrum(images))[0, 0] / images.sum()
    expected = np.zeros((5, 5))
    expected[1, 0], expected[0, 1] = 3 * np.pi / 24 / 3, -5 * np.pi / 24 / 3
    np.testing.assert_allclose(change, expected, atol=1e-6)


def test_it_stays_exact_in_a_run_that_computes_in_bfloat16():
    images = torch.rand(2, 3, 12, 12)
    with torch.autocast("cpu", torch.bfloat16):
        cast = spectrum(images)
    assert torch.equal(cast, spectrum(images))


def without_layers(**options):
    neck = Standardized((2, 3, 3), **options)
    neck.layers = torch.nn.Identity()
    return neck


def test_the_neck_scales_by_the_statistics_of_what_it_was_trained_on():
    neck = without_layers(earlier_channels=0.5)
    batches = 5 + torch.rand(2, 3, 3) * torch.randn(20, 500, 2, 3, 3)
    for batch in batches:
        neck(batch)
    with torch.no_grad():
        neck(100 + batches[0])
    neck.eval()(100 + batches[0])
    x = batches.flatten(0, 1).numpy()
    spread = np.sqrt(x.var(0) + x.var(0).mean((1, 2), keepdims=True))
    expected = (x[:9] - x.mean(0)) / spread * np.array([0.5, 1])[:, None, None]
    np.testing.assert_allclose(neck(batches[0, :9]), expected.reshape(9, -1), atol=0.01)


@torch.no_grad()
def test_the_neck_adds_noise_in_training_alone():
    neck, x = without_layers(noise=0.3), torch.zeros(1000, 2, 3, 3)
    assert neck(x).std() == pytest.approx(0.3, abs=0.01)
    assert not neck.eval()(x).any()
