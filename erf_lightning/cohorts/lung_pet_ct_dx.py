"""Lung-PET-CT-Dx (Li et al., 2020; TCIA): Lung_Dx-A0001/<study>/<series>/1-01.dcm."""

import re
from pathlib import Path

from ..scans.source import Source
from .cohort import Case, Cohort, Exclusion

WHERE = "Download it from https://www.cancerimagingarchive.net/collection/lung-pet-ct-dx"
DIAGNOSES = {"A": "adenocarcinoma", "B": "small-cell", "E": "large-cell", "G": "squamous"}


def lung_pet_ct_dx(sources: list[Source], root: Path) -> Cohort:
    """One CT series from each study. The letter in a patient's name is the diagnosis."""
    cases, excluded = [], []
    for source in sources:
        found = re.search(r"Lung_Dx-([ABEG])\d+", source.path)
        if source.problem:
            excluded.append(Exclusion(source.name, source.problem))
        elif found and source.series:
            cases.append(Case(source, found[0], DIAGNOSES[found[1]]))
    return Cohort(cases, excluded)
