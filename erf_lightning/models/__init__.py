"""Plain torch modules: encoders, backbones, fusion and the three heads."""

from pathlib import Path

BUILT_IN_DETECTOR = Path(__file__).with_name("detector.safetensors")
FULL_CT = "resnet3d"
# The backbones that are not timm's, as module:class. Each takes one scan's images at a time, and is always trained.
WHOLE_SCAN_BACKBONES = {FULL_CT: "full_ct:FullCT"}
IMAGENET_COLOUR = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # each channel's mean and deviation
PATCH = 16  # pixels on a side
