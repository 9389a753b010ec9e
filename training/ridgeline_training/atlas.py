"""Keeps many ridge maps where the networks train, and cuts views from them as the worker does."""

import numpy as np
import torch

from .imaging import grid
from .loop import DEVICE
from .ridge_maps import CELL, MAX_MINUTIAE, RIDGE_STEP, RidgeMap

MINUTIA_HEAT = 4


class _Planes:
    """Grids of any size in one row, each with a rim of zeros. Channels come last."""

    def __init__(self, grids: list[np.ndarray]) -> None:
        sizes = np.array([one.shape[:2] for one in grids]) + 2
        ends = sizes.prod(1).cumsum()
        values = np.zeros((ends[-1], grids[0].shape[2]), np.float16)
        for one, size, end in zip(grids, sizes, ends, strict=True):
            values[end - size.prod() : end].reshape(*size, -1)[1:-1, 1:-1] = one
        # A cell is fetched much faster as one integer than as a row of channels.
        self.values = torch.from_numpy(values.view(f"i{values[0].nbytes}")).to(DEVICE)
        self.table = torch.from_numpy(np.column_stack([ends - sizes.prod(1), sizes])).to(DEVICE)

    def sample(self, numbers: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
        """For each numbered grid, its channels at a row of complex positions, in its own cells."""
        start, height, width = self.table[numbers, :, None].unbind(1)
        x = (points.real + 0.5).clamp(min=0).minimum(width - 1.001)
        y = (points.imag + 0.5).clamp(min=0).minimum(height - 1.001)
        corner = start + y.long() * width + x.long()
        across, down = x.frac()[..., None].half(), y.frac()[..., None].half()

        def at(cells: torch.Tensor) -> torch.Tensor:
            return self.values.take(cells)[..., None].view(torch.float16)

        upper, lower = (at(left).lerp(at(left + 1), across) for left in (corner, corner + width))
        return upper.lerp(lower, down).float()


class Atlas:
    """A view shows at each point `z` what its map has at `centre + a z + b z*`.

    `placings` has a row of the complex `centre`, `a` and `b` for each view. The worker's views have
    `|a| = 1` and `b = 0`. Others scale, shear or mirror the print.
    """

    def __init__(self, maps: list[RidgeMap]) -> None:
        self.cells = _Planes([one.planes for one in maps])
        self.ridges = _Planes([one.ridges[..., None] for one in maps])
        minutiae = np.zeros((len(maps), MAX_MINUTIAE, 4), np.float32)
        for rows, one in zip(minutiae, maps, strict=True):
            rows[: len(one.minutiae)] = one.minutiae[:MAX_MINUTIAE]
        self.minutiae = torch.from_numpy(minutiae).to(DEVICE)
        self.grids: dict[tuple[int, float], torch.Tensor] = {}

    def views(
        self, numbers: torch.Tensor, placings: torch.Tensor, side: int, step: float
    ) -> torch.Tensor:
        """Flow (2), mask, frequency, minutiae (3) and ridges (4), in cells of `step` pixels."""
        planes = self.flows(numbers, placings, side, step)
        points = self._points(placings / RIDGE_STEP, 2 * side, step / 2)
        ridges = self.ridges.sample(numbers, points).view(-1, side, 2, side, 2)
        ridges = ridges.permute(0, 2, 4, 1, 3).flatten(1, 2) * planes[:, 2:3]
        return torch.cat([planes, self._minutiae(numbers, placings, side, step), ridges], 1)

    def flows(
        self, numbers: torch.Tensor, placings: torch.Tensor, side: int, step: float
    ) -> torch.Tensor:
        """The first four planes of the views."""
        _, a, b = placings[..., None].unbind(1)
        cells = self.cells.sample(numbers, self._points(placings / CELL, side, step))
        cos, sin, mask, frequency = cells.unbind(2)
        flow, clarity = torch.complex(cos, sin), cos.hypot(sin)
        # This is the square of the tangent's image, found without taking a root.
        flow = (a * a).conj() * flow + b * b * flow.conj() - 2 * a.conj() * b * clarity
        flow = flow * (clarity / (flow.real.hypot(flow.imag) + 1e-6))
        frequency = frequency + 1.75 * _determinant(a, b).abs().log() * mask
        return torch.stack([flow.real, flow.imag, mask, frequency], 1).unflatten(2, (side, side))

    def _points(self, placings: torch.Tensor, side: int, step: float) -> torch.Tensor:
        if (side, step) not in self.grids:
            offsets = torch.from_numpy(grid(side, step)).flatten()
            terms = torch.stack([torch.ones_like(offsets), offsets, offsets.conj()])
            self.grids[side, step] = terms.to(DEVICE)
        return placings @ self.grids[side, step]

    def _minutiae(
        self, numbers: torch.Tensor, placings: torch.Tensor, side: int, step: float
    ) -> torch.Tensor:
        """Each one's quality, and that along its direction, shared among the four nearest cells."""
        centre, a, b = placings[..., None].unbind(1)
        x, y, direction, quality = self.minutiae[numbers].unbind(2)

        def in_view(offsets: torch.Tensor) -> torch.Tensor:
            return (a.conj() * offsets - b * offsets.conj()) / _determinant(a, b)

        spots = in_view(torch.complex(x, y) - centre) / step
        axes = in_view(torch.complex(direction.cos(), direction.sin()))
        length = axes.real.hypot(axes.imag)
        values = torch.stack([length, axes.real, axes.imag], 1) * (quality / length)[:, None]
        cells = torch.arange(side, device=DEVICE) - (side - 1) / 2
        across = (1 - (spots.real[..., None] - cells).abs()).relu()
        down = (1 - (spots.imag[:, None] - cells[:, None]).abs()).relu()
        rows = (values[:, :, None] * down[:, None]).flatten(1, 2)
        return MINUTIA_HEAT * (rows @ across).unflatten(1, (3, side))


def _determinant(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return (a * a.conj() - b * b.conj()).real
