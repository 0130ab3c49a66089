"""Inputs: readers, rendered scenes, labelled sets and input currents."""
