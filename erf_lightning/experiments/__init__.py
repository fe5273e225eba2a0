"""Fit, cross-validate, test and compare."""
