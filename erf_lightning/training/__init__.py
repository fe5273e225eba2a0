"""Everything that imports Lightning: training, cross-validation and comparison."""
