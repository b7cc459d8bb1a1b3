"""The Zarr formats for tensors and models."""
