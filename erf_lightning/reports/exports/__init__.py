"""Results for the viewers that users have. Each format's key is also the name of its folder."""

from ...screening.exporting import Exporter
from .dicom import export_dicom
from .nifti import export_nifti

EXPORTERS: dict[str, Exporter] = {"dicom": export_dicom, "nifti": export_nifti}
