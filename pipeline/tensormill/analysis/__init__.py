"""Questions asked of a model or a tensor."""
