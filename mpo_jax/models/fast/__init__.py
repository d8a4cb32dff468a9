"""Tuned forms of the layers, each tested against its plain form."""
