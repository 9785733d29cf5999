"""Each family's prior, its posterior and the densities that follow from it."""
