"""The manual's examples run as they are written."""

import re
import shlex
from pathlib import Path

import pytest

from erf_lightning.cli.main import erf, erf_cache
from erf_lightning.cohorts.phantom import make_phantom
from tests.support import ROOT, rows_of, run, save_nifti

PAGES = [ROOT / "README.md", ROOT / "cache/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def write_sites(others):
    for name, first, count in (("labels", 0, 10), ("other", 50, others)):
        rows = [(f"{seed:04}", ["none", "nodule"][seed % 2]) for seed in range(first, first + count)]
        for scan, lesion in rows:
            save_nifti(
                make_phantom(int(scan), lesion, size=64, slices=20).scan,
                f"{'other' if first else 'scans'}/{scan}/ct.nii",
            )
        Path(f"{name}.csv").write_text(
            "scan,label\n" + "".join(f"{scan},{lesion.replace('none', 'normal')}\n" for scan, lesion in rows)
        )


@pytest.mark.slow
def test_the_guides_to_a_journal_and_to_another_hospital():
    write_sites(10)
    pages = [ROOT / "docs/journal.md", ROOT / "docs/another-hospital.md"]
    for line in "".join(block for page in pages for block in blocks(page, "sh")).splitlines():
        ran = run(erf, *shlex.split(line)[1:], *([] if "--runs" in line else ["--workers", 0]))
        assert ran.status == 0, ran.err
    assert {row["site"] for row in rows_of("two-sites/predictions.csv")} == {"scans", "other"}


def test_the_guide_to_your_own_scans_and_the_python_example(capsys):
    write_sites(4)
    for block in blocks(ROOT / "docs/your-scans.md", "sh"):
        ran = run(erf, *shlex.split(block)[1:], "--workers", 0)  # starting them would take most of the time
        assert ran.status == 0, ran.err
    Path("other").rename("inbox")
    assert run(erf, *shlex.split(blocks(ROOT / "docs/worklist.md", "sh")[-1])[1:], "--workers", 0).status == 0
    assert len(rows_of("worklist/predictions.csv")) == len(list(Path("worklist/nifti").iterdir())) == 4
    exec(blocks(ROOT / "docs/python.md", "python")[0], {})
    assert "scans holds 10 scans" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_training_commands_parse(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], anchor
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if re.match(r"erf (fit|cv|test|compare)|erf-cache build", line):
            program, *words = shlex.split(line, comments=True)
            assert run(erf if program == "erf" else erf_cache, *words, "--print_config").status == 0, line
