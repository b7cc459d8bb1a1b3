"""Which rows of a store an append keeps, replaces or adds."""
