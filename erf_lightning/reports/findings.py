"""What `erf cv` and `erf test` write for several findings: an overview, and then each one's usual report."""

from collections import Counter
from pathlib import Path
from typing import Any

from ..disk import file_stems, write_json
from ..evaluation.metrics import figures
from ..experiments.conclusion import Kind, joint_conclusion
from ..experiments.findings import JointAssessment
from ..options.training import Config
from ..screening.panel import Panel
from .evaluation import measured, page_values, write_table
from .page import rendered, write_page


def write_findings(joint: JointAssessment, panel: Panel, config: Config, out: Path, kind: Kind) -> dict[str, Any]:
    """Returns the metrics."""
    cohort, stems, findings, sections = joint.cohort, file_stems(panel.findings), {}, {}
    for name, assessment in joint.parts.items():
        own = config.of_finding(name)
        findings[name] = measured(assessment, panel.parts[name], own, kind)
        values = page_values(assessment, panel.parts[name], own, findings[name], kind, out, f"{stems[name]}-")
        sections[name] = rendered("sections.html", **values | {"shared_split": panel.findings})
    decided = Counter(result.kind for result in joint.results)
    metrics: dict[str, Any] = {"scans": len(cohort.entries), "patients": len(set(cohort.patients))}
    metrics |= joint_conclusion(findings, panel, decided["cleared"] / len(cohort.entries)) | {
        "decisions": {name: decided[name] for name in ("flagged", "review", "cleared")},
        "read_rate": 1 - decided["cleared"] / len(cohort.entries),
        "any_finding": figures(joint.outcomes) if len(joint.outcomes.labels) else None,
        "untrained": panel.untrained,
        "excluded": [item._asdict() for item in cohort.excluded],
        "findings": findings,
    }
    write_json(out / "metrics.json", {"version": 1} | metrics, indent=1)
    write_table(cohort, joint.results, joint.folds, out, kind)
    write_page(out / "report.html", "findings.html", **values | {"m": metrics, "panel": panel, "sections": sections})
    return metrics
