"""Which scans, whose, and with what label."""
