"""Runs, scores, evolution, benchmarks, figures and the command line."""
