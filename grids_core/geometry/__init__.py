"""Nearest neighbours and local intrinsic dimensionality."""
