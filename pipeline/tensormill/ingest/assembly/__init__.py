"""From rows to a stored tensor: numbering labels, sorting, merging and weighting."""
