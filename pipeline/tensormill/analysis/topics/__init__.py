"""Documents by their topics: proportions, matches and classes."""
