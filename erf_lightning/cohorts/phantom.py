"""A seeded chest phantom. It shows that the pipeline works and learns, and nothing about patients."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from ..scans.scan import Scan

Lesion = Literal["none", "ground-glass", "nodule"]
NODULE_RADIUS_MM = (4.5, 10)
PATCH_RADIUS_MM = (12, 26)
PATCH_CONTRAST_HU = (70, 450)  # the faintest are lost in the noise
NOISE_HU = (12, 30)
EFFUSION_MM, FLUID_HU = (15, 45), 10


@dataclass(frozen=True)
class Phantom:
    scan: Scan
    lesion_slices: list[int]


def make_phantom(
    patient: int,
    lesion: Lesion = "none",
    visit: int = 0,
    size: int | None = None,
    slices: int | None = None,
    radius: float | None = None,
    effusion: bool = False,
) -> Phantom:
    """`patient` seeds the anatomy and `visit` the acquisition. `lesion` and `effusion` change only their own voxels."""
    body, machine, disease, fluid = (np.random.default_rng([patient, *key]) for key in ([0], [1, visit], [2], [3]))
    wet_side, fluid_mm = fluid.choice([-1, 1]), fluid.uniform(*EFFUSION_MM)
    drawn_size, drawn_slices = int(machine.choice([160, 176, 192])), int(machine.integers(44, 65))
    size, slices = size or drawn_size, slices or drawn_slices
    field, length = machine.uniform(350, 390), machine.uniform(290, 330)
    pixel, step = round(field / size, 3), round(length / slices, 3)
    half_width, half_depth, height = body.uniform(145, 170), body.uniform(100, 120), body.uniform(210, 250)
    lung_hu, apex = body.uniform(-880, -810), machine.uniform(22, 38)
    # Millimetres from the centre of the body; depth is from the apex, as a share of the lungs' height.
    y, x = np.ogrid[:size, :size]
    y, x = (y - size / 2) * pixel, (x - size / 2) * pixel
    depths = (np.arange(slices) * step - apex) / height

    def oval(cx: float, cy: float, rx: float, ry: float) -> np.ndarray:
        return ((x - cx) / max(rx, 1e-3)) ** 2 + ((y - cy) / max(ry, 1e-3)) ** 2 < 1

    wall = np.full((size, size), -1000, np.float32)
    wall[oval(0, 0, half_width, half_depth)] = -90
    wall[oval(0, 0, half_width - 10, half_depth - 10)] = 40
    wall[oval(0, 0.62 * half_depth, 17, 17)] = 400
    vessels = _vessels(body, half_width, half_depth, height)
    angle, reach, at = disease.uniform(-1.4, 1.4), disease.uniform(0.15, 0.7), disease.uniform(0.2, 0.7)
    side, strength, contrast = disease.choice([-1, 1]), disease.uniform(), disease.uniform(*PATCH_CONTRAST_HU)
    radius = radius or float(np.interp(strength, (0, 1), NODULE_RADIUS_MM if lesion == "nodule" else PATCH_RADIUS_MM))

    def lung_at(depth: float) -> tuple[float, float, float]:
        """A lung's distance from the midline, and its two radii."""
        taper = 1 - (1 - min(depth / 0.75, 1)) ** 2
        return half_width * (0.27 + 0.19 * taper), 0.36 * half_width * taper**0.5, 0.7 * half_depth * taper**0.5

    middle, rx, ry = lung_at(at)
    spot = side * (middle + reach * rx * np.cos(angle)), reach * ry * np.sin(angle)
    voxels, marked, noise = np.empty((slices, size, size), np.int16), [], machine.uniform(*NOISE_HU)
    for index, depth in enumerate(depths):
        plane = wall.copy()
        if 0.1 < depth < 0.75:
            plane[oval(0, -0.8 * half_depth, 14, 6)] = 350
        if depth < 0.35:
            plane[oval(0, 0, 9, 9)] = -1000
        if 0 < depth < 1:
            middle, rx, ry = lung_at(depth)
            dome, heart = np.sqrt(max(0, depth - 0.75) / 0.25), np.sqrt(np.clip((depth - 0.35) / 0.3, 0, 1))
            lung = np.zeros((size, size), bool)
            for sign in (-1, 1):
                lung |= oval(sign * middle, 0, rx, ry) & ~oval(
                    sign * (middle - 8), -12, 1.3 * rx * dome, 1.3 * ry * dome
                )
            lung &= ~oval(12, -25, 52 * heart, 45 * heart)
            inside = lung_hu + (40 - lung_hu) * _vessel_share(vessels, depth * height, step, pixel, size)
            # A slice averages over its thickness, so a small lesion fades at its ends.
            offsets = (depth - at) * height + step * np.array([-1, 0, 1])[:, None, None] / 3
            if lesion != "none" and np.abs(offsets).min() < 1.2 * radius:
                distance = np.sqrt((x - spot[0]) ** 2 + (y - spot[1]) ** 2 + offsets**2)
                share = ((radius - distance) / (pixel if lesion == "nodule" else 0.4 * radius) + 0.5).clip(0, 1).mean(0)
                inside = inside + (40 - inside) * share * (1 if lesion == "nodule" else contrast / 900)
                if (share[lung] > 0.3).any():
                    marked.append(index)
            plane[lung] = inside[lung]
            if effusion:  # it settles behind the lung, deepest at the base
                plane[lung & (x * wet_side > 0) & (y > 0.7 * half_depth - fluid_mm * min(1, depth / 0.7))] = FLUID_HU
        plane = cv2.GaussianBlur(plane, (3, 3), 0.5) + noise * machine.standard_normal((size, size), np.float32)
        voxels[index] = plane.round().clip(-1024, 3071)
    return Phantom(Scan(voxels, (step, pixel, pixel)), marked)


def _vessels(rng: np.random.Generator, half_width: float, half_depth: float, height: float) -> np.ndarray:
    """(points, 4): x, y, z and radius along vessels that narrow as they fan out from each hilum."""
    count, along = 70, np.linspace(0.1, 1, 120)[:, None, None]
    sides = rng.choice([-1, 1], count)
    starts = np.c_[sides * 25, np.zeros(count), np.full(count, 0.42 * height)] + rng.normal(0, 6, (count, 3))
    ends = np.c_[
        sides * rng.uniform(0.3, 0.8, count) * half_width,
        rng.uniform(-0.65, 0.65, count) * half_depth,
        rng.uniform(0, height, count),
    ]
    points = starts + along * (ends - starts) + np.sin(np.pi * along) * rng.normal(0, 7, (count, 3))
    radii = (1 - 0.75 * along) * rng.uniform(1.2, 3, (count, 1))
    return np.concatenate([points, radii], axis=2).reshape(-1, 4)


def _vessel_share(vessels: np.ndarray, z: float, step: float, pixel: float, size: int) -> np.ndarray:
    """How much of each pixel of the slice at `z` is vessel."""
    fine = np.zeros((2 * size, 2 * size), np.uint8)
    for x, y, _, radius in vessels[np.abs(vessels[:, 2] - z) < max(step / 2, 1)]:
        centre = round(2 * x / pixel + size), round(2 * y / pixel + size)
        cv2.circle(fine, centre, round(2 * radius / pixel), round(255 * min(1, 2 * radius / step)), -1)
    return cv2.resize(fine, (size, size), interpolation=cv2.INTER_AREA) / np.float32(255)
