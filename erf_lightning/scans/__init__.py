"""Files in, a Scan out, and the lungs in it. Nothing here imports torch."""
