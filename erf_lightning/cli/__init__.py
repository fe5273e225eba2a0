"""Arguments in, one call down, results out."""
