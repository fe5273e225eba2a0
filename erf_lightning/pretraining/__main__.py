"""Make the built-in detector's weights again. docs/detector.md describes the folder."""

import argparse
from pathlib import Path

from safetensors.torch import save

from .healthy import healthy_crops
from .train import pretrain

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m erf_lightning.pretraining", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path, help="the safetensors file to write")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    crops = healthy_crops(args.folder)
    args.out.write_bytes(save(pretrain(crops, args.seed).state_dict()))
    print(f"Wrote {args.out}, from {len(crops)} healthy slices.")
