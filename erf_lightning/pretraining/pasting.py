"""A healthy crop -> another chest, on another scanner, with lesions whose place is known. Sizes are in its pixels."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from ..anatomy.crop import LUNG_GREY, SOLID_GREY, Crop


class Kind(NamedTuple):
    share: float  # of the lesions
    radius: tuple[float, float]
    density: tuple[float, float]  # 0 is clear lung, and 1 is solid
    compact: bool = False  # with a sharp edge, and perhaps spicules


KINDS = {
    "haze": Kind(0.47, (5, 28), (0.15, 0.6)),
    "widespread haze": Kind(0.07, (30, 70), (0.15, 0.6)),
    "consolidation": Kind(0.17, (6, 30), (0.55, 1)),
    "nodule": Kind(0.16, (3.5, 18), (0.7, 1.15), compact=True),
    "mass": Kind(0.13, (10, 30), (1.05, 1.05), compact=True),
}
HEALTHY_SHARE, MOST_LESIONS = 0.25, 4
DEPENDENT_HAZE_SHARE = 0.3  # of the chests have it; it is not marked
LEAST_LUNG = 200
MARKED_FROM = 0.06  # of added density


class Example(NamedTuple):
    image: np.ndarray
    chest: np.ndarray
    lesions: np.ndarray  # uint8 mask


def make_example(rng: Generator, crop: Crop) -> Example:
    image, chest, lung = _posed(rng, crop)
    lung = cv2.morphologyEx(lung, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    reach = _blur(cv2.dilate(lung, np.ones((5, 5), np.uint8)), 1)
    density = (image - LUNG_GREY) / (SOLID_GREY - LUNG_GREY)
    density = np.where(density > 0, density.clip(1e-6, 1) ** _log_uniform(rng, 0.75, 1.35), density)  # the vessels'
    count = 0 if lung.sum() < LEAST_LUNG or rng.random() < HEALTHY_SHARE else rng.integers(1, MOST_LESIONS + 1)
    if lung.any() and rng.random() < DEPENDENT_HAZE_SHARE:
        above = (np.flatnonzero(lung.any(axis=1))[-1] - np.arange(len(lung))[:, None]).clip(0)
        density = density + (1 - density) * reach * rng.uniform(0, 0.2) * np.exp(-above / rng.uniform(8, 60))
    healthy, depth = density, cv2.distanceTransform(lung, cv2.DIST_L2, 3)
    for _ in range(count):
        added = _lesion(rng, lung, depth) * reach
        density = density + (1 - density) * added * (1 + 0.8 * density.clip(0, 1) * (1 - added))  # vessels swell
    marked = _blur(density - healthy, 1) > MARKED_FROM
    return Example(_scanned(rng, LUNG_GREY + density * (SOLID_GREY - LUNG_GREY)), chest, marked.view(np.uint8))


def _posed(rng: Generator, crop: Crop) -> tuple[np.ndarray, ...]:
    """The image and its two masks: mirrored or not, turned, stretched and bent."""
    shape, angle, bend = crop.image.shape, np.radians(rng.normal(0, 4)), rng.uniform(0, 5)
    y, x = np.indices(shape) - np.divide(shape, 2)[:, None, None]
    y, x = y / rng.uniform(0.92, 1.2), x / rng.uniform(0.92, 1.15) * rng.choice([-1, 1])
    turned = y * np.cos(angle) - x * np.sin(angle), x * np.cos(angle) + y * np.sin(angle)
    rows, columns = (
        (place + size / 2 + rng.normal(0, 4) + bend * _noise(rng, shape, 45)).astype(np.float32)
        for place, size in zip(turned, shape, strict=True)
    )
    image = cv2.remap(crop.image.astype(np.float32), columns, rows, cv2.INTER_CUBIC, borderValue=[SOLID_GREY])
    return image, *(cv2.remap(mask, columns, rows, cv2.INTER_NEAREST) for mask in (crop.chest, crop.lung))


def _lesion(rng: Generator, lung: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """The share of each pixel's air that it fills. `depth` is the distance from the lung's edge."""
    name = rng.choice(list(KINDS), p=[kind.share for kind in KINDS.values()])
    kind, shape, places = KINDS[name], lung.shape, np.argwhere(lung)
    # Masses lie against the wall or the mediastinum, and most other lesions near the pleura.
    chances = np.exp(-depth[lung > 0] / (3 if name == "mass" else rng.choice([10, 1000], p=[0.6, 0.4])))
    y, x = np.indices(shape, np.float32) - places[rng.choice(len(places), p=chances / chances.sum()), :, None, None]
    radius, density = _log_uniform(rng, *kind.radius), _log_uniform(rng, *kind.density)
    angle, long = rng.uniform(0, np.pi), rng.uniform(1, 1.3 if kind.compact else 1.8)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    ragged = _noise(rng, shape, 0.8 * radius) + 0.6 * _noise(rng, shape, max(2, 0.3 * radius))
    distance = np.hypot(along / long, across * long**0.5) / radius  # 1 at its edge
    if kind.compact:
        spicules = rng.random(rng.integers(20, 50)) ** 5 * rng.choice([0, rng.uniform(0.1, 0.4)])
        spikes = np.interp(np.arctan2(y, x), np.linspace(-np.pi, np.pi, len(spicules)), spicules)
        distance += rng.uniform(0.04, 0.15) * ragged - spikes
        return density * ((1 - distance) * radius / rng.uniform(1, 3) + 0.5).clip(0, 1)
    distance += rng.uniform(0.12, 0.35) * ragged
    if radius < 30 and rng.random() < 0.3:  # a band along the pleura
        distance = np.maximum(distance / 1.6, depth / (radius * rng.uniform(0.4, 0.9)) + 0.2 * _noise(rng, shape, 6))
    outline = ((1 - distance) / rng.uniform(0.15, 0.7) + 0.5).clip(0, 1)
    return (outline * density * _texture(rng, shape, bronchi=name == "consolidation")).clip(0, 1)


def _texture(rng: Generator, shape: tuple[int, ...], bronchi: bool) -> np.ndarray:
    """Around 1: a fine grain and a coarse one, and perhaps thickened septa or open bronchi."""
    texture = 1 + rng.uniform(0.05, 0.3) * _noise(rng, shape, rng.uniform(1.5, 3))
    texture += rng.uniform(0.05, 0.35) * _noise(rng, shape, rng.uniform(4, 10))
    if rng.random() < 0.3:
        texture += rng.uniform(0.3, 0.9) * np.exp(-((_noise(rng, shape, rng.uniform(4, 8)) / 0.25) ** 2))
    return texture * (1 - rng.uniform(0, 0.9) * (_noise(rng, shape, 3) - 1.3).clip(0, 1)) if bronchi else texture


def _scanned(rng: Generator, image: np.ndarray) -> np.ndarray:
    """With a softer or a sharper kernel, more noise, and a slightly different scale."""
    if (kernel := rng.random()) < 0.35:
        image = _blur(image, rng.uniform(0.3, 1.1))
    elif kernel < 0.8:
        image = image + rng.uniform(0, 1.8) * (image - _blur(image, rng.uniform(0.7, 1.6)))
    if rng.random() < 0.7:
        grain = _blur(rng.standard_normal(image.shape, np.float32), rng.uniform(0.2, 0.9))
        image = image + grain / grain.std() * rng.uniform(0, 9) * ((SOLID_GREY - image) / 40).clip(0, 1)
    image = LUNG_GREY + rng.normal(0, 3) + (image - LUNG_GREY) * rng.uniform(0.97, 1.12)
    return image.clip(0, SOLID_GREY).round().astype(np.uint8)


def _noise(rng: Generator, shape: tuple[int, ...], scale: float) -> np.ndarray:
    """Smooth over `scale` pixels, with a standard deviation of about 1."""
    coarse = rng.standard_normal([int(size / scale) + 3 for size in shape], np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC) / 0.85


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
