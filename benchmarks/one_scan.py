"""One warm prediction, stage by stage and against its rivals."""

import numpy as np
import torch

from erf_lightning import Screener, read_scan
from erf_lightning.anatomy.chest import judge_chest
from erf_lightning.anatomy.crop import cropper
from erf_lightning.anatomy.profile import lung_profile
from erf_lightning.models.precision import native_bfloat16
from erf_lightning.reader import open_source
from erf_lightning.sampling.samplers.lesion import lesion
from erf_lightning.sampling.stages import StagedScan
from erf_lightning.scans.dicom.pixels import decode, encoded_frames
from erf_lightning.scans.examined import examined_slices
from erf_lightning.scans.find import find_scans
from erf_lightning.screening.answer import answer_for
from erf_lightning.screening.maps import evidence_maps
from erf_lightning.workers import threaded

from .bench import Bench, seconds, table


def run(bench: Bench) -> None:
    from pytorchvideo.models.resnet import create_resnet

    screener, path = Screener.load(bench.checkpoint, device="cpu"), bench.scan
    (source,), scan = find_scans([path], keep=True), read_scan(path)
    stages = StagedScan.of(scan, screener.networks)
    recipe, picks = stages.recipe, stages.sample.indices.tolist()
    crops = threaded(cropper(scan, recipe.crop_shape), picks)
    images, chests = np.stack([crop.image for crop in crops]), np.stack([crop.chest for crop in crops])

    def decode_examined() -> None:
        with open_source(source) as opened:
            opened.planes(examined_slices(opened))

    parts = {
        "Find the files and parse their headers": lambda: find_scans([path]),
        "Decode the slices examined": decode_examined,
        "Lung profile": lambda: lung_profile(scan),
        "Check that it is a whole chest": lambda: judge_chest(scan, stages.profile),
        "Look for airless lung, and pick": lambda: (vars(stages).pop("survey", None), lesion(stages, recipe.slices)),
        "Crop the picks": lambda: threaded(cropper(scan, recipe.crop_shape), picks),
        "Backbone": lambda: screener.networks.run("backbone", images, chests),
        "Detector, heads and maps": lambda: evidence_maps(
            answer_for(screener.checkpoint.classifier, stages.inputs).maps, stages.inputs, scan.shape[1:]
        ),
    }
    times = {name: seconds(work) for name, work in parts.items()}
    title = f"{path.name}, {' x '.join(map(str, scan.voxels.shape))}"
    table(
        f"Stages: {title}",
        ["Stage", "Seconds", "Share"],
        ([k, v, f"{v / sum(times.values()):.0%}"] for k, v in times.items()),
    )

    encoded = [(frame, encoded_frames(frame)[frame.index]) for frame in source.stack.frames]
    network = create_resnet(input_channel=1, model_num_class=2, head_pool=torch.nn.AdaptiveAvgPool3d)
    network.eval().to(memory_format=torch.channels_last_3d)

    def full_ct(half: bool) -> None:
        volume = torch.from_numpy(StagedScan.of(read_scan(path), screener.networks).images)[None, None] / 255
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=half):
            network(volume.contiguous(memory_format=torch.channels_last_3d))

    halves = {False, native_bfloat16()}  # emulated bfloat16 takes minutes
    own = seconds(lambda: screener.predict(path), 15)
    rivals = {
        f"Screener.predict, {recipe.slices} x {images.shape[1]} x {images.shape[2]}": own,
        "Decoding every slice, from memory": seconds(lambda: threaded(lambda job: decode(*job).shape, encoded), 15),
        "read_scan": seconds(lambda: read_scan(path), 15),
        "MONAI DenseNet-121, 96 x 96 x 96": bench.monai(path),
        f"3-D ResNet-50, {len(stages)} x 224 x 224": min(seconds(lambda h=half: full_ct(h), 1) for half in halves),
    }
    table(f"Rivals: {title}", ["Pipeline", "Seconds", "Over ERF's"], ([k, v, v / own] for k, v in rivals.items() if v))
