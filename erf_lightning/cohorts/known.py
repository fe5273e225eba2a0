"""The cohorts that ERF knows by name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..scans.source import Source
from ..workers import Workers
from . import ccii, demo, lung_pet_ct_dx
from .cohort import Cohort

PAPER_LEAST_SLICES = 65  # the paper's counts come from keeping scans of more than 64
REWRITTEN = "Delete the folder, and ERF writes it again"


class KnownCohort(NamedTuple):
    label: Callable[[list[Source], Path], Cohort]  # from the scans found under a folder
    where: str  # how to get it
    recipe: str
    least_slices: int
    write: Callable[[Path, int, Workers], None] | None = None  # makes so many phantom patients
    findings: tuple[str, ...] = ()


KNOWN_COHORTS = {
    "ccii": KnownCohort(ccii.ccii, ccii.WHERE, "paper", PAPER_LEAST_SLICES),
    "lung-pet-ct-dx": KnownCohort(lung_pet_ct_dx.lung_pet_ct_dx, lung_pet_ct_dx.WHERE, "paper", PAPER_LEAST_SLICES),
    "demo": KnownCohort(demo.demo, REWRITTEN, "fast", 1, demo.write_demo),
    "demo-findings": KnownCohort(
        partial(demo.demo, findings=demo.FINDINGS),
        REWRITTEN,
        "fast",
        1,
        partial(demo.write_demo, findings=True),
        demo.FINDINGS,
    ),
}
