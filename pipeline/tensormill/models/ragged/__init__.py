"""What PARAFAC2 and Tucker1 need to fit slices with different rows."""
