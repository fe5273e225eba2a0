"""What another backbone, or a second finding, adds to one warm prediction."""

from statistics import median

from erf_lightning import Screener

from .bench import CPU, Bench, seconds, table

FEW = "--dataset", "demo-findings", "--patients", 16, "--trainer.max_epochs", 1, *CPU
ONE = "--label_column", "nodule"
MODELS = {
    "MobileNetV3": ONE,
    "MobileNetV3, two findings": (),
    "ResNet-18": (*ONE, "--backbone", "resnet18.a1_in1k"),
    "DINOv2-small": (*ONE, "--backbone", "facebook/dinov2-small"),
}
TURNS = 5  # that the models take, so that a slow spell falls on all


def run(bench: Bench) -> None:
    for number, words in enumerate(MODELS.values()):
        bench.command("erf", "fit", *FEW, *words, "--out", f"backbone-{number}")
    models = [Screener.load(bench.folder / f"backbone-{n}/best.ckpt", device="cpu") for n in range(len(MODELS))]
    turns = [[seconds(lambda m=model: m.predict(bench.scan), 3) for model in models] for _ in range(TURNS)]
    times = list(map(median, zip(*turns, strict=True)))
    rows = ([name, time, time / times[0]] for name, time in zip(MODELS, times, strict=True))
    table(f"Screener.predict: {bench.scan.name}", ["Model", "Seconds", "Over the first"], rows)
