"""The scans that a model has already learnt from. It can be neither tested nor calibrated on them."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING

from ..cohorts.patients import copy_sets, patient_numbers
from ..options.training import Config
from ..store.build import Entry
from .cached import CachedCohort
from .load import with_classes

if TYPE_CHECKING:
    from ..screening.checkpoint import Checkpoint


def new_to_parent(cohort: CachedCohort, config: Config) -> tuple[CachedCohort, Config]:
    """Without the patients whom the model of --ckpt knows or, if those are most of them, without what it learnt."""
    if not config.parent or not config.warm_start:
        return cohort, config
    reasons = seen_in_training(config.parent, cohort.entries)
    if (count := sum(map(bool, reasons))) <= len(reasons) / 2:
        return with_classes(cohort.without(reasons, "seen"), config), config
    print(
        f"note: the model of --ckpt was trained on the patients of {count} of these {len(reasons)} scans, so its "
        "weights cannot be calibrated on them. A new model is trained with its settings, as by --warm_start false.",
        file=sys.stderr,
    )
    return cohort, replace(config, warm_start=False)


def seen_in_training(checkpoint: "Checkpoint", entries: list[Entry]) -> list[str]:
    """For each scan, the reason why it is not new to the model, or nothing."""
    trained, count = set(checkpoint.trained), len(entries)
    digests = [entry.record.digest for entry in entries]
    sketches = [entry.record.sketch for entry in entries] + checkpoint.sketches
    sets = copy_sets(digests + checkpoint.sketches, sketches)
    known = set(sets[count:]) | {number for number, digest in zip(sets, digests, strict=False) if digest in trained}
    patients = patient_numbers([entry.patient for entry in entries], sets[:count])
    met = {patient for patient, number in zip(patients, sets, strict=False) if number in known}

    def reason(row: int) -> str:
        if digests[row] in trained:
            return "the model was trained on this scan."
        if sets[row] in known:
            return "the model was trained on a near copy of this scan."
        return "the model was trained on another scan of this patient." if patients[row] in met else ""

    return list(map(reason, range(count)))
