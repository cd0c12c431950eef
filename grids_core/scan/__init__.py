"""The commands that use a fitted monitor or signature model on recordings."""
