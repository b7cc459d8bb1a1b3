"""PARAFAC (CP) under each loss and constraint, with side matrices (CMTF) and the choice of rank."""
