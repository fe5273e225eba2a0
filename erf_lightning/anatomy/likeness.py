"""Recognise a near copy of a scan, by the pattern of its lungs' vessels.

Outlines differ little from one person to the next, while vessels differ wholly, and survive another kernel, size
or window. A sketch keeps 2,048 signs of a random projection of that pattern, and no picture.
"""

import hashlib
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from ..scans.scan import LUNG_WINDOW, Scan, to_grey
from ..workers import threaded
from .lungs import BLACK, SQUARE, grey_to_levels

SIDE = 96  # pixels; about 4 mm each
LEAST_SIDE = 48  # a coarser scan shows no vessels
LEAST_SLICES = 64  # that are looked at, where the scan has them
WAVES = 4  # cosines along the body, so that depth counts too
SLICES_PER_WAVE = 5  # a shorter wave would shift when a slice is dropped
FINE, COARSE = 0.8, 1.3  # pixels: the two blurs whose difference is the detail
LEAST_LUNG = 0.005  # of the volume
LEAST_CONTRAST = 40  # grey levels, from lung to tissue
BITS = 2048
LEAST_COSINE = 0.65
SORTS, NEIGHBOURS = 256, 4
DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def sketch(scan: Scan) -> str:
    """Hexadecimal, or empty where the scan shows too little lung to be recognised by."""
    if min(scan.shape[1:]) < LEAST_SIDE:
        return ""
    count = len(scan)
    places = np.arange(0, count, max(1, count // LEAST_SLICES))
    planes = np.stack(threaded(lambda index: _shrunk(scan.plane(index)), places.tolist()))
    if not scan.hounsfield and grey_to_levels(scan)[1]:  # put a chest wall where it was blacked out
        planes[planes <= BLACK] = 255
    lung, tissue = np.percentile(planes[:, SIDE // 6 : -SIDE // 6 : 3, SIDE // 6 : -SIDE // 6 : 3], (5, 95))
    if tissue - lung < LEAST_CONTRAST:
        return ""
    aerated = np.interp(np.arange(256), lung + (tissue - lung) * np.array([0.3, 0.55]), (1, 0)).astype(np.float32)
    vessels, shares = zip(*threaded(lambda plane: _vessels(plane, aerated), planes), strict=True)
    if np.mean(shares) < LEAST_LUNG:
        return ""
    mixed, stacked = np.zeros(SIDE**2), np.array(vessels)
    for wave, signs in enumerate(_signs()):
        weights = np.cos(np.pi * wave * (places + 0.5) / count).astype(np.float32)
        pattern = np.einsum("z,zyx->yx", weights, stacked)
        strength = np.sqrt(_blur(pattern**2, 3))  # evened out, so that no one spot decides
        pattern = (pattern / (strength + strength.mean() + 1e-9)).ravel()
        mixed += signs * pattern / (np.linalg.norm(pattern) + 1e-9) * np.clip(count / SLICES_PER_WAVE - wave, 0, 1)
    # Random signs and a Fourier transform make a random projection without its matrix.
    return np.packbits(np.fft.rfft(mixed)[1 : BITS + 1].real > 0).tobytes().hex() if mixed.any() else ""


def near_copies(sketches: Sequence[str]) -> list[tuple[int, int]]:
    """Pairs of indices. The sketches are sorted many times, each time by other bits, and only neighbours compared."""
    known = np.flatnonzero([bool(text) for text in sketches])
    words = np.frombuffer(bytes.fromhex("".join(sketches)), np.uint64).reshape(len(known), BITS // 64)
    octets, most = words.view(np.uint8), BITS * np.arccos(LEAST_COSINE) / np.pi
    pairs: set[tuple[int, int]] = set()
    for start in range(SORTS if len(known) > 1 else 0):
        keys = np.ascontiguousarray(octets[:, np.arange(start, start + 4) % octets.shape[1]]).view(">u4")[:, 0]
        order = np.argsort(keys, kind="stable")
        ordered = words[order]
        for apart in range(1, min(NEIGHBOURS + 1, len(known))):
            close = np.flatnonzero(np.bitwise_count(ordered[apart:] ^ ordered[:-apart]).sum(axis=1) < most)
            ends = np.sort(known[[order[close], order[close + apart]]], axis=0)
            pairs.update(zip(*ends.tolist(), strict=True))
    return sorted(pairs)


def _shrunk(plane: np.ndarray) -> np.ndarray:
    """In two steps, since averaging by a whole factor is much the quickest."""
    return cv2.resize(cv2.resize(to_grey(plane, LUNG_WINDOW), (3 * SIDE,) * 2), (SIDE,) * 2, None, 0, 0, cv2.INTER_AREA)


def _vessels(plane: np.ndarray, aerated: np.ndarray) -> tuple[np.ndarray, float]:
    """Fine detail within the lungs and away from their walls, and the share of the slice that it comes from."""
    broad = cv2.morphologyEx(plane, cv2.MORPH_OPEN, SQUARE)
    weight = cv2.LUT(cv2.dilate(broad, DISC), aerated)
    # The couch and the rim of the field are the same for all of a scanner's patients.
    tissue = (cv2.LUT(broad, aerated) < 0.5).view(np.uint8)
    pieces = cv2.findContours(tissue, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if pieces and cv2.contourArea(body := max(pieces, key=cv2.contourArea)) > 0.05 * SIDE**2:
        weight = weight * cv2.fillConvexPoly(np.zeros_like(plane), cv2.convexHull(body), 1)
    fine, coarse = _blur(plane * weight, FINE), _blur(plane * weight, COARSE) / (_blur(weight, COARSE) + 1e-3)
    return fine - _blur(weight, FINE) * coarse, float(weight.mean())


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


@cache
def _signs() -> np.ndarray:
    """From a hash, because checkpoints keep sketches, and NumPy's generators may change."""
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(b"erf").digest(WAVES * SIDE**2 // 8), np.uint8))
    return bits.reshape(WAVES, -1) * 2.0 - 1
