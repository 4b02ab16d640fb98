"""Experiments built from the models, beyond the accuracy tables."""
