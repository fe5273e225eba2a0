"""Arrays in, numbers out. Class 0 is the healthy one throughout."""
