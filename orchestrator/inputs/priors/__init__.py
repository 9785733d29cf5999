"""Priors on named parameters, for every kind of study that takes them."""
