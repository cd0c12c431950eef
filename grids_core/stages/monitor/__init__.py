"""The rules that fit and test a monitor."""
