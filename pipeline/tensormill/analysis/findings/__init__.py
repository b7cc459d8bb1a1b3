"""What models of some data say, as sentences whose numbers are counted in that data."""
