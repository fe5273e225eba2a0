"""Find scans among files, and read each format. Nothing here imports torch."""
