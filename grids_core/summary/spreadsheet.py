"""CSV files that a spreadsheet opens without running anything."""

from pathlib import Path

import polars as pl

from grids_core.files import atomic
from grids_core.text import FORMULA


def write_csv(path: Path, table: pl.DataFrame) -> None:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    inert = table.with_columns(pl.col(pl.String).str.replace(FORMULA, "'$1"))
    with atomic(path) as scratch:
        inert.write_csv(scratch)
