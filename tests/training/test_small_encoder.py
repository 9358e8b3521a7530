import torch
from torch.nn.functional import instance_norm

from usra_bench_plugins.encoders.convolutional import Small


def test_it_centres_pixels_and_standardises_its_first_map():
    encoder, images = Small((6, 21, 21), 21, normalized=True).double(), torch.rand(3, 6, 21, 21).double()
    first, second, third = encoder.layers
    expected = third(second(instance_norm(first(images - 0.5)).relu()).relu()).relu()
    torch.testing.assert_close(encoder(images), expected)


def test_it_reads_the_changes_between_images_and_the_newest():
    encoder = Small((9, 21, 21), 21, 3, channels=[4], kernels=[3], strides=[2], gain=4, changes=2).double()
    images = torch.rand(3, 9, 21, 21).double()
    oldest, middle, newest = images.chunk(3, dim=1)
    read = 4 * torch.cat([2 * (middle - oldest), 2 * (newest - middle), newest - 0.5], dim=1)
    torch.testing.assert_close(encoder(images), encoder.layers[0](read).relu())
