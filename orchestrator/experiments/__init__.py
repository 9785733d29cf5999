"""Experiments, what they measure, and the likelihoods of their outcomes."""
