"""Job files: check them whole, then run their steps in order."""
