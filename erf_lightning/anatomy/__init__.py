"""The lungs in a Scan, and whether it is a whole chest. Nothing here imports torch."""
