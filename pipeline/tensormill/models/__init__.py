"""One module per model, each reading like its equations."""
