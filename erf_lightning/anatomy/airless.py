"""Where lung should be and holds no air: a solid lobe, fluid at the back, or lungs that are white throughout.

Such lung looks like the liver or the chest wall, so only the shape of what is left can show it.
"""

from typing import NamedTuple

import cv2
import numpy as np

from .chest import LEAST_BODY_MM, LEAST_LUNG_MM, LEAST_LUNG_MM2, STERNUM_MM, TRACHEA_MM
from .lungs import PIXEL_MM, Section
from .profile import Profile, longest_run

USUAL_LENGTH_MM, USUAL_AREA_MM2 = 220, 15_000
LENGTH_TO_WIDTH = (0.55, 0.9)  # of a pair of lungs: the least that is seen in health, and the usual
ABRUPT_MM, ABRUPT_SHARE = 8, 0.5  # healthy lungs do not lose this much of their largest section within so little
UPPER_SHARE = 0.4  # of the length, above the heart and the liver, where the two sides match
UNEVEN_MM = 15  # that one healthy apex may begin below the other
ENDED_SHARE = 0.2  # of a lung's largest section; air further down may be the bowel's, with the belly behind it
RETREAT_MM = 14  # of a lung's back edge, which in health moves only backwards on the way down


class Airless(NamedTuple):
    """One value for each slice of the profile."""

    chest: np.ndarray  # whether it lies between the apex and the base, with air or without
    area: np.ndarray  # mm2 of lung that is missing


def airless_lung(profile: Profile, sections: list[Section], step: float) -> Airless:
    """`step` is the millimetres from one of the scan's slices to the next."""
    places, aerated = profile.slices * step, profile.lung > 0
    little = profile.lung.max() < LEAST_LUNG_MM2 or np.ptp(places[aerated]) < LEAST_LUNG_MM
    if little and (apex := _apex_by_landmarks(profile, places)) is not None:
        chest = (places >= apex) & (places <= apex + USUAL_LENGTH_MM)
        return Airless(chest, chest * (USUAL_AREA_MM2 - profile.lung).clip(0))
    area = np.zeros(len(places))
    if not aerated.any():
        return Airless(aerated, area)
    run = np.flatnonzero(aerated)
    width = cv2.boundingRect(sections[int(profile.lung.argmax())].lung)[2] * PIXEL_MM
    chest = _extent(profile.lung, places, width)
    area[chest & ~aerated] = profile.lung.max() / 2
    left, _, across, _ = np.median([sections[index].body for index in run], axis=0)
    middle = round(left + across / 2)
    lungs, solid = _by_side([sections[index] for index in run], middle)
    upper = places[run] < places[chest][0] + UPPER_SHARE * np.ptp(places[chest])
    lower = np.searchsorted(places[run], places[run] + UNEVEN_MM).clip(max=len(run) - 1)
    facing_solid = lungs & (solid & solid[:, lower])[::-1]  # lung whose mirror image is solid, here and further down
    unmatched = (2 * _sizes(facing_solid) - _sizes(lungs)).clip(0).sum(axis=0)
    area[run] += np.where(upper, unmatched, sum(map(_behind, lungs, solid))) * PIXEL_MM**2
    return Airless(chest, area)


def _by_side(sections: list[Section], middle: int) -> tuple[np.ndarray, np.ndarray]:
    """The lung and the solid masks, as (2, slices, rows, columns from the midline outwards), as far as lung reaches."""
    left, top, width, height = cv2.boundingRect(np.maximum.reduce([found.lung for found in sections]))
    reach = min(middle, sections[0].lung.shape[1] - middle, max(middle - left, left + width - middle))

    def parted(masks: list[np.ndarray]) -> np.ndarray:
        box = np.stack([mask[top : top + height, middle - reach : middle + reach] for mask in masks]).view(bool)
        return np.stack([box[..., :reach][..., ::-1], box[..., reach:]])

    return parted([found.lung for found in sections]), parted([found.solid for found in sections])


def _apex_by_landmarks(profile: Profile, places: np.ndarray) -> float | None:
    trunk = profile.width >= LEAST_BODY_MM
    sternum, airway = (places[longest_run(trunk & (seen > 0))] for seen in (profile.sternum, profile.airway))
    if len(airway) and np.ptp(airway) >= TRACHEA_MM:
        return float(max(airway[0], airway[-1] - 100))  # the carina lies about this far below the apex
    return float(sternum[0] - 20) if len(sternum) and np.ptp(sternum) >= STERNUM_MM else None


def _extent(lung: np.ndarray, places: np.ndarray, width: float) -> np.ndarray:
    """The aerated run, carried on past an end that comes too suddenly, or too soon for lungs so wide."""
    apex, base = places[lung > 0][[0, -1]]
    sudden_top, sudden_bottom = (
        lung[np.abs(places - end) <= ABRUPT_MM].max() > ABRUPT_SHARE * lung.max() for end in (apex, base)
    )
    missing = max(0, LENGTH_TO_WIDTH[1] * width - (base - apex))
    if sudden_bottom or (base - apex < LENGTH_TO_WIDTH[0] * width and not sudden_top):
        base += missing
    elif sudden_top:
        apex -= missing
    return (places >= apex) & (places <= base)


def _behind(lung: np.ndarray, solid: np.ndarray) -> np.ndarray:
    """For each slice of one side, the solid pixels that lie behind its lung, where the slices above had lung."""
    rows, sizes = np.arange(lung.shape[1]), _sizes(lung)
    back = (lung.any(axis=2) * rows).max(axis=1) + RETREAT_MM / PIXEL_MM
    given_up = np.logical_or.accumulate(lung) & solid & (rows > back[:, None])[..., None]
    ended = np.logical_or.accumulate((sizes < ENDED_SHARE * sizes.max()) & (np.arange(len(sizes)) > sizes.argmax()))
    return _sizes(given_up) * ~ended


def _sizes(masks: np.ndarray) -> np.ndarray:
    """The pixels in each slice. Counting along an axis would be several times slower."""
    return np.reshape([np.count_nonzero(plane) for plane in masks.reshape(-1, *masks.shape[-2:])], masks.shape[:-2])
