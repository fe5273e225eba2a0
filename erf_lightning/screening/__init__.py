"""A checkpoint and a Scan give a decision; an inbox gives a worklist."""
