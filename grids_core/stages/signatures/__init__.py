"""The rules of the signature study."""
