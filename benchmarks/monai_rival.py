"""Print the seconds that a usual MONAI classifier takes from files to probabilities. Needs monai and itk.

Usage: python monai_rival.py SCAN THREADS BFLOAT16, where the last is True if the processor has it
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = sys.argv[2]

import torch
from monai import transforms
from monai.networks.nets import DenseNet121

torch.set_num_threads(int(sys.argv[2]))
scan = Path(sys.argv[1])
pictures = sorted(scan.glob("*.png"))
if pictures:  # MONAI stacks a list of images along the first axis, and they have no orientation
    steps = [
        transforms.LoadImage(reader="PILReader"),
        lambda stack: stack[None],
        transforms.ScaleIntensityRange(0, 255, 0, 1),
    ]
else:
    reader = "ITKReader" if scan.is_dir() or scan.suffix == ".zip" else "NibabelReader"
    steps = [
        transforms.LoadImage(reader=reader, ensure_channel_first=True),
        transforms.Orientation("RAS", labels=None),
        transforms.ScaleIntensityRange(-1000, 400, 0, 1, clip=True),
    ]
network = DenseNet121(spatial_dims=3, in_channels=1, out_channels=2).eval().to(memory_format=torch.channels_last_3d)


def timed(work, *arguments):
    times = []
    while len(times) < 2 or (len(times) < 6 and sum(times) < 8):
        start = perf_counter()
        result = work(*arguments)
        times.append(perf_counter() - start)
    return median(times[1:]), result


def prepare():
    with tempfile.TemporaryDirectory() as unpacked:
        volume = pictures or scan
        if scan.suffix == ".zip":  # which MONAI does not read
            shutil.unpack_archive(scan, volume := unpacked)
        for step in [*steps, transforms.Resize((96, 96, 96))]:
            volume = step(volume)
    return volume.as_tensor()[None]


def classify(volume, half):
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=half):
        return network(volume).softmax(1)


halves = {False, sys.argv[3] == "True"}
preparing, volume = timed(prepare)
print(preparing + min(timed(classify, volume, half)[0] for half in halves))
