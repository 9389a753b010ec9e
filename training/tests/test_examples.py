"""Checks that what is turned, cut or packed on its way to a network keeps its meaning."""

import numpy as np
import pytest
import torch
from ridgeline_training import codec, crops
from ridgeline_training.atlas import MINUTIA_HEAT, Atlas
from ridgeline_training.labels import Labels
from ridgeline_training.ridge_maps import RidgeMap
from ridgeline_training.warps import Placement, Warp

ANGLE = 0.5


def straight_ridges(side, step):
    """Ridges that run at `ANGLE`, sampled every `step` pixels."""
    y, x = (np.mgrid[:side, :side] + 0.5) * step
    return np.cos((y * np.cos(ANGLE) - x * np.sin(ANGLE)) * 0.3).astype(np.float32)


@pytest.mark.parametrize(
    ("echo", "turn", "mirrored"),
    [(crops.transposed, -np.pi / 2, True), (crops.upside_down, np.pi, False)],
)
def test_an_echo_has_the_targets_of_a_crop_that_was_placed_that_way(echo, turn, mirrored):
    ridges, minutiae = straight_ridges(200, 1), np.array([[91.3, 112.1, ANGLE, 1]])
    labels = Labels(ridges, ridges, np.full_like(ridges, ANGLE), ridges, minutiae, minutiae)

    def targets(turn, mirrored):
        unwarped = Warp(0, np.array([1, 0, 0, 0, 0], complex))
        placement = Placement(64, 100 + 100j, turn, unwarped, mirrored)
        return torch.from_numpy(crops._targets(labels, placement))[None]

    _, echoed = echo(torch.zeros(1, 1, 64, 64), targets(0, False))
    assert echoed[0, crops.HEAT].max() > 0.8
    torch.testing.assert_close(echoed, targets(turn, mirrored), atol=1e-3, rtol=0)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_view_shows_its_minutia_in_the_middle_and_pointing_up(mirrored):
    planes = np.tile(np.float32([np.cos(2 * ANGLE), np.sin(2 * ANGLE), 1, 0]), (30, 30, 1))
    minutiae = np.float32([[120, 110, ANGLE, 0.5]])
    blank = RidgeMap(np.zeros((3, 5, 4)), np.zeros((1, 1)), minutiae[:0])
    atlas = Atlas([blank, RidgeMap(planes, straight_ridges(120, 2), minutiae)])
    turn = 1j * np.exp(1j * ANGLE)
    placing = [120 + 110j, *((0, -turn) if mirrored else (turn, 0))]
    placings = torch.tensor([placing] * 2, dtype=torch.complex64)
    nothing, view = atlas.views(torch.arange(2), placings, 32, 4).cpu()

    assert not nothing.any()
    assert view[:4].mean((1, 2)).tolist() == pytest.approx([-1, 0, 1, 0], abs=0.01)
    heat = view[4:7, 15:17, 15:17].sum((1, 2)) / MINUTIA_HEAT
    assert heat.tolist() == pytest.approx([0.5, 0, -0.5], abs=0.01)
    along, across = view[7].std(0), view[7].std(1)
    assert along.max() < 0.05 and across.min() > 0.5


def test_a_packed_image_comes_back_with_its_size_and_nearly_its_shades():
    image = np.uint8(128 + 100 * straight_ridges(61, 2))[:, :45]
    restored = codec.decoded(codec.encoded(image, 0.3))
    assert restored.shape == image.shape
    assert np.abs(restored - image.astype(float)).mean() < 4
