"""Make the built-in detector, from lesions pasted into healthy lungs."""
