"""The HTML report, made from saved tables alone."""
