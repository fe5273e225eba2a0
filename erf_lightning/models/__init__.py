"""Plain torch modules: encoders, backbones, fusion and the three heads."""

from pathlib import Path

BUILT_IN_DETECTOR = Path(__file__).with_name("detector.safetensors")
FULL_CT = "resnet3d"
# The backbones that are not timm's, as module:class. Each takes one scan's images at a time, and is always trained.
WHOLE_SCAN_BACKBONES = {FULL_CT: "full_ct:FullCT"}
PATCH = 16  # pixels on a side
