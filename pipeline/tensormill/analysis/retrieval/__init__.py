"""The search engine: a text index, and what is asked of it or added to it."""
