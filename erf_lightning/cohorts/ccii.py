"""CC-CCII (Zhang et al., Cell 2020): {CP,NCP,Normal}/<patient>/<scan>/0000.png, zipped or unpacked."""

from pathlib import Path

from ..grouping import grouped
from ..scans.source import Source
from .cohort import Case, Cohort, Exclusion

WHERE = "Download its zips from https://download.cncb.ac.cn/covid-ct; they need no unpacking"
CLASSES = ("CP", "NCP", "Normal")


def ccii(sources: list[Source], root: Path) -> Cohort:
    def place(source: Source) -> tuple[str, ...]:
        return Path(str(source.parts[0][0])).parts[-3:]

    scans = [s for s in sources if s.kind == "images" and place(s)[0] in CLASSES]
    # A scan may be there twice, in its zip and unpacked. The fuller copy wins, then the unpacked one.
    best = [max(same, key=lambda s: (s.slices, s.parts[0][0].inner is None)) for same in grouped(scans, place)]
    cases = [Case(source, place(source)[1], place(source)[0]) for source in sorted(best, key=place)]
    return Cohort(cases, [Exclusion(source.name, source.problem) for source in sources if source.problem])
