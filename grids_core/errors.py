"""The one error that users are shown without a traceback."""


class GridsError(ValueError):
    """Input that GRIDS cannot use. The message names the cause and, where there is one, the fix."""
