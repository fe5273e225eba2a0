"""What users set, from flags, YAML or keywords. The docstrings are the commands' help."""
