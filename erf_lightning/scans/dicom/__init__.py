"""DICOM: headers, which frames make a scan, which series to take, and the pixels."""
