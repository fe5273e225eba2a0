"""The Zarr store that keeps every stage of every scan, and its builder."""
