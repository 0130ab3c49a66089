"""Genomes, circuits, the rate model and the simulators."""
