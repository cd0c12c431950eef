"""Telling attacks from benign noise."""
