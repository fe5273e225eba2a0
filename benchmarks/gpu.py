"""Each recipe on the GPU and on the processor, on phantoms with random weights, so that nothing is downloaded."""

from collections.abc import Iterator
from typing import Any

import torch

from erf_lightning import Screener
from erf_lightning.cohorts.demo import write_demo
from erf_lightning.devices import resolve_device
from erf_lightning.workers import Workers

from .bench import Bench, seconds, table

FEW, MANY = 8, 24  # patients; the difference leaves start-up aside
EPOCHS = 1, 3
RECIPES = {"fast": [], "paper": ["--recipe", "paper", "--encoder", "swin-tiny"]}


def rows(bench: Bench, device: str) -> Iterator[list[Any]]:
    for name, recipe in RECIPES.items():
        home = f"{name}-{device.replace(':', '')}"
        common = ["--dataset", "demo", "--pretrained", "false", *recipe, "--device", device, "--cache", home]
        few, many = (bench.command("erf-cache", "build", *common, "--patients", count)[0] for count in (FEW, MANY))
        scans = [len(list(bench.folder.glob(f"data/demo-{count}/scans/*"))) for count in (FEW, MANY)]
        short, long = (
            bench.command("erf", "fit", *common, "--patients", MANY, "--trainer.max_epochs", n, "--out", f"{home}/{n}")[
                0
            ]
            for n in EPOCHS
        )
        screener = Screener.load(bench.folder / home / f"{EPOCHS[0]}/best.ckpt", device=device)
        epoch = (long - short) / (EPOCHS[1] - EPOCHS[0]) if name == "paper" else None
        yield [
            name,
            device,
            (many - few) / (scans[1] - scans[0]),
            epoch,
            seconds(lambda s=screener: s.predict(bench.scan), 3),
        ]


def run(bench: Bench) -> None:
    device = resolve_device(bench.device)
    if device == "cpu" and not bench.device:
        print("\nNo GPU was found, so its rows are left out.")
        return
    for count in (FEW, MANY):
        write_demo(bench.folder / f"data/demo-{count}", count, Workers())
    title = torch.cuda.get_device_name(device) if device.startswith("cuda") else device
    header = ["Recipe", "Device", "Cache build, s a scan", f"Epoch of {MANY} patients, s", "Screener.predict, s"]
    table(f"On {title}", header, (row for each in dict.fromkeys([device, "cpu"]) for row in rows(bench, each)))
