"""What Lightning needs: Dataset, DataModule, LightningModule and Trainer."""

from .datamodule import ScanDataModule
from .module import ErfModule

__all__ = ["ErfModule", "ScanDataModule"]
