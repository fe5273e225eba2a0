"""What `erf compare` writes: Markdown and CSV tables, and accuracy against time."""

from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ..disk import drafting, write_text
from ..experiments.compare import Table
from ..grouping import grouped
from ..wording import rounded
from .markdown import escaped, markdown_table
from .spreadsheet import write_csv

METHOD = """Figures are in percent, as mean ± standard deviation over folds; AUROCs and differences are pooled.
Each difference has a paired 95% interval by patient, not corrected for the number of comparisons.
Seconds are for sampling and the model on one scan, warm, without reading. Published figures come from the
paper's own settings. Results on phantoms say nothing about patients. ERF is research software, not a medical device."""


def write_comparison(variants: Table, scores: Table, out: Path) -> str:
    """Returns the Markdown."""
    sections = []
    for title, name, rows, columns in (
        ("Variants", "results.csv", variants, _variant_columns),
        ("Uncertainty", "uncertainty.csv", scores, _score_columns),
    ):
        if rows:
            write_csv(out / name, list(rows[0]), rows)
        for task in grouped(rows, lambda row: row["task"]):
            lines = [{name.title(): row[name] for name in _varied(task)} | columns(row) for row in task]
            sections += [f"## {title}: {escaped(task[0]['task'])}", markdown_table(lines)]
    text = "\n\n".join([*sections, METHOD]) + "\n"
    write_text(out / "tables.md", text)
    _plot(variants, out / "accuracy_time.png")
    return text


def _varied(rows: Table) -> list[str]:
    return [name for name in ("backbone", "fusion") if len({r[name] for r in rows if r["sampler"] != "full"}) > 1]


def _variant_columns(row: dict[str, Any]) -> dict[str, str]:
    return {
        "Sampler": row["sampler"],
        "Slices": str(row["slices"]),
        "Accuracy": _spread(row, "accuracy"),
        "Published": _percent(row["published"], 2),
        "Recall": _spread(row, "recall"),
        "AUROC": _percent(row["auroc"]),
        "Accuracy difference": _paired(row),
        "AUROC difference": _paired(row, "auroc_"),
        "Seconds": "" if row["seconds"] is None else f"{row['seconds']:.3f}",
    }


def _score_columns(row: dict[str, Any]) -> dict[str, str]:
    return {
        "Model": f"{row['sampler']} at {row['slices']}",
        "Score": row["score"],
        "Recall_mis": _spread(row, "recall_mis"),
        "By chance": _percent(row["recall_mis_chance"]),
        "Published": _percent(row["published"], 2),
        "Error AUROC": _percent(row["error_auroc"]),
        "Error AUROC difference": _paired(row),
        "Extra ms": f"{row['extra_ms']:.2f}",
    }


def _percent(value: float | None, digits: int = 1) -> str:
    return "" if value is None else rounded(100 * value, digits, 100)


def _spread(row: dict[str, Any], name: str) -> str:
    return " ± ".join(filter(None, [_percent(row[name]), _percent(row[f"{name}_sd"])]))


def _paired(row: dict[str, Any], prefix: str = "") -> str:
    """Only the first difference in a row, which has no `prefix`, says what it is set against."""
    difference, low, high, verdict = (row[prefix + name] for name in ("difference", "low", "high", "verdict"))
    if not verdict:
        return ""
    text = f"{100 * difference:+.1f} ({_percent(low)} to {_percent(high)}): {verdict}"
    return text if prefix else f"{text} {'with' if verdict == 'tie' else 'than'} {row['against']}"


def _line_name(columns: list[str], row: dict[str, Any]) -> str:
    return ", ".join(row[name] for name in columns).replace("$", r"\$")


def _plot(variants: Table, path: Path) -> None:
    tasks = grouped(variants, lambda row: row["task"])
    figure = Figure(((8 if _varied(variants) else 6) * len(tasks) + 1.5, 4.8), layout="constrained")
    for rows, axes in zip(tasks, figure.subplots(1, len(tasks), squeeze=False)[0], strict=True):
        name_of = partial(_line_name, [*_varied(rows), "sampler"])
        timed = grouped([row for row in rows if row["seconds"]], name_of)
        for same, colour, marker in zip(timed, cycle([*colormaps["tab10"](range(10)), "black"]), cycle("os^")):
            points = [(row["seconds"], 100 * row["accuracy"]) for row in same]
            axes.plot(*zip(*points, strict=True), marker=marker, color=colour, label=name_of(same[0]))
            for row, point in zip(same, points, strict=True):
                axes.annotate(row["slices"], point, (4, 4), textcoords="offset points", fontsize=7, color=colour)
        axes.set(xscale="log", xlabel="Seconds per scan (points are marked with their slices)", ylabel="Accuracy, %")
        axes.xaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter()
        )
        axes.set_title(rows[0]["task"], parse_math=False)
        if timed:
            axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    with drafting(path) as draft:
        figure.savefig(draft, format="png", dpi=130)
