"""Plain torch modules: encoders, backbones, fusion and the three heads."""

FULL_CT = "resnet3d"
# The backbones that are not timm's, as module:class. Each takes one scan's images at a time, and is always trained.
WHOLE_SCAN_BACKBONES = {FULL_CT: "full_ct:FullCT"}
