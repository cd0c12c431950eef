"""Gradient attacks: a loop over any loss, and the losses of a recogniser."""
