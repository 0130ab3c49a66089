"""Circuits on other platforms: Nengo, Loihi and NIR."""
