"""PARAFAC2 and Tucker1, the models of slices that share their columns but not their rows."""
