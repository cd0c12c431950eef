"""Manifests: CSV, TSV, JSON Lines and Parquet, under our column names or those of other tools."""

import csv
import io
import json
import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from grids_core.corpus.textfiles import read_text
from grids_core.errors import GridsError
from grids_core.manifest import Listed

# Ours first, then Common Voice's, NeMo's and Hugging Face's.
COLUMNS = {
    "path": ("path", "audio_filepath", "file_name"),
    "id": ("id",),
    "text": ("text", "sentence", "transcription", "transcript"),
    "speaker": ("speaker", "client_id", "speaker_id"),
}
Rows = Iterator[tuple[int, dict[str, Any]]]  # each with its line number


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in READERS


def list_manifest(manifest: Path) -> list[Listed]:
    if not is_manifest(manifest):
        raise GridsError(f"{manifest} is neither a folder nor a manifest ({' '.join(READERS)})")
    return [  # NaN, which is not equal to itself, is how pandas writes an empty cell
        _listed(manifest, line, {_column(n): value for n, value in row.items() if value == value})
        for line, row in READERS[manifest.suffix.lower()](manifest)
    ]


def _column(name: str) -> str:
    return "_".join(name.lower().split())


def _listed(manifest: Path, line: int, row: dict[str, Any]) -> Listed:
    def cell(column: str) -> str | None:
        values = (str(row[name]).strip() for name in COLUMNS[column] if row.get(name) is not None)
        return next(filter(None, values), None)

    written = cell("path")
    if written is None or "\0" in written:
        raise GridsError(f"{manifest}, row {line}: no `path`")
    folder = manifest.parent
    if "client_id" in row and (folder / "clips").is_dir():  # Common Voice
        folder /= "clips"
    relative = PurePosixPath(written.replace("\\", "/"))
    name, span = str(relative).removesuffix(relative.suffix), None
    if row.get("offset") is not None and "audio_filepath" in row:  # NeMo
        try:
            start = float(row["offset"])
            span = start, start + float(row.get("duration") or math.inf)
            if not 0 <= start < span[1]:
                raise ValueError(span)
        except (TypeError, ValueError) as error:
            raise GridsError(f"{manifest}, row {line}: offset and duration are seconds") from error
        name = f"{name}@{start:g}"
    return Listed(cell("id") or name, folder / relative, cell("text"), cell("speaker"), span)


def _delimited(manifest: Path) -> Rows:
    """The header is the first row that names a path column; it also shows the delimiter."""
    text = read_text(manifest)
    try:
        for delimiter in ",\t;|":
            # Common Voice never quotes, and its sentences may open with a quotation mark.
            quoting: Any = csv.QUOTE_NONE if text.startswith("client_id\t") else csv.QUOTE_MINIMAL
            rows = csv.reader(
                io.StringIO(text), delimiter=delimiter, quoting=quoting, skipinitialspace=True
            )
            header = next(
                (row for row in rows if set(map(_column, row)) & {*COLUMNS["path"]}), None
            )
            if header is None or (len(header) == 1 and delimiter != "|"):
                continue
            for row in rows:
                if any(cell.strip() for cell in row[len(header) :]):
                    raise GridsError(
                        f"{manifest}, row {rows.line_num}: more cells than the header has; "
                        f"put text that holds {delimiter!r} in double quotes"
                    )
                if any("\n" in cell and cell.count(delimiter) >= len(header) - 1 for cell in row):
                    raise GridsError(
                        f"{manifest}, row {rows.line_num}: a quotation mark before here is never "
                        "closed; double each quotation mark inside a quoted cell"
                    )
                if any(cell.strip() for cell in row):
                    yield rows.line_num, dict(zip(header, row, strict=False))
            return
    except csv.Error as error:
        raise GridsError(f"{manifest} is not a table: {error}") from error
    raise GridsError(f"{manifest} has no `path` column; name the column of audio files so")


def _json_lines(manifest: Path) -> Rows:
    for number, line in enumerate(read_text(manifest).split("\n"), 1):
        if line.strip():
            try:
                row = json.loads(line)
            except ValueError:
                row = None
            if not isinstance(row, dict):
                raise GridsError(f"{manifest}, line {number}: each line should be one JSON object")
            yield number, row


def _parquet(manifest: Path) -> Rows:
    import pyarrow.parquet as pq  # slow to import

    try:
        return enumerate(pq.ParquetFile(manifest).read().to_pylist(), 1)
    except ValueError as error:
        raise GridsError(f"{manifest} is not a Parquet file") from error


READERS = {".csv": _delimited, ".tsv": _delimited, ".parquet": _parquet} | dict.fromkeys(
    (".jsonl", ".json", ".ndjson"), _json_lines
)
