"""What pictures and exports add to a scan, and how quickly Chromium opens a long worklist."""

import os
import shutil
from functools import partial
from pathlib import Path

from erf_lightning import Screener
from erf_lightning.disk import read_json, write_json
from erf_lightning.reader import read_source
from erf_lightning.reports.exports import EXPORTERS
from erf_lightning.scans.find import find_scans
from erf_lightning.screening.exporting import Scored
from erf_lightning.screening.pictures import pictures_of
from erf_lightning.screening.rows import picture_files

from .bench import CPU, Bench, seconds, table

COUNTS = (1_000, 25_000)
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
DRAWN = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def multiply_rows(out: Path, count: int) -> None:
    """Fill a worklist with copies of its pictured rows, as scans that have left the inbox."""
    rows = sorted(out.glob(".erf/rows/*.json"))
    pictured = [row for row in rows if picture_files(row)["sheet"].exists()]
    for number in range(len(rows), count):
        row, name = pictured[number % len(pictured)], f"copy-{number}"
        own = dict.fromkeys(["scan", "short", "place", "first_file", "pixels", "study"], name)
        write_json(copy := row.with_stem(name), read_json(row) | own)
        for picture, link in zip(picture_files(row).values(), picture_files(copy).values(), strict=True):
            if picture.exists():
                os.link(picture, link)


def run(bench: Bench) -> None:
    from playwright.sync_api import sync_playwright

    (source,) = find_scans([bench.scan])
    result, images = Screener.load(device="cpu").explain(scan := read_source(source))
    steps = {"Pictures": lambda: pictures_of(result, scan, images).files}
    steps |= {f"--export {kind}": partial(make, Scored(source, scan, result)) for kind, make in EXPORTERS.items()}
    table(f"For each scan like {bench.scan.name}", ["Step", "Seconds"], ([k, seconds(v)] for k, v in steps.items()))

    predict, rows = ("erf", "predict", bench.scan, "--out", "long", *CPU), []
    report = bench.folder / "long/report.html"
    bench.command(*predict)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)

        def opened() -> None:
            with browser.new_page() as page:
                page.goto(report.as_uri(), timeout=120_000)
                page.evaluate(DRAWN)

        for count in COUNTS:
            multiply_rows(report.parent, count)
            rows.append([count, bench.command(*predict)[0], report.stat().st_size / 1e6, seconds(opened, 3)])
    table("A long worklist", ["Scans", "Seconds to write", "Page MB", "Seconds to open"], rows)
