"""A conductance-based, multi-compartment LGMD in Brian2, and the spiking eye that drives it."""
