"""Scan -> key slices: the recipe, its stages, and the samplers."""
