"""Samples and their labels, from a study's tables."""
