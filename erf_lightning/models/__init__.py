"""Plain torch modules: encoders, backbones, fusion and the three heads."""
