"""The iteration loop, its starts and its checkpoints."""
