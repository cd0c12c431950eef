"""`grids scan`: a row for each recording, written as soon as it is known."""

import csv
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TextIO

from grids_core.errors import GridsError
from grids_core.manifest import Listed
from grids_core.monitor.monitor import Monitor
from grids_core.monitor.result import Scanned
from grids_core.scan.inputs import progress_bar, recordings
from grids_core.text import inert

COLUMNS = [
    "path",
    "transcript",
    "attack_score",
    "verdict",
    "estimated_wer",
    "error",
    "id",
    "seconds",
    "wer_low",
    "wer_high",
    "suspect_spans",
]
SIGNATURE_COLUMNS = ["algorithm", "threat_model", "snr", "unknown_attack"]
FLAGGED = ("attack", "unfamiliar")
MOST_DRAWN = 100


def scan(
    paths: list[Path],
    monitor: Monitor,
    output: Path | None,
    html: Path | None,
    signatures: Path | None,
) -> bool:
    """Whether every recording could be scored."""
    namer = None
    if signatures:
        from grids_core.signatures.stored import Signatures

        namer = Signatures(signatures, device=monitor.encoder.device)
        namer.check_enrolled()
    listed, counts = recordings(paths), Counter[str]()
    drawn: list[tuple[dict[str, Any], Scanned]] = []
    layers = [f"evidence_{layer + 1}" for layer in range(len(monitor.fitted.evidence))]
    with _opened(output) as file, progress_bar(listed) as bar:
        writer = csv.DictWriter(
            file, COLUMNS + SIGNATURE_COLUMNS * bool(namer) + layers, lineterminator="\n"
        )
        writer.writeheader()
        for each, found in zip(listed, monitor.scan_all(listed, bar.update), strict=True):
            row = _row(each, found, layers)
            if isinstance(found, GridsError):
                bar.write(f"error: {found}", sys.stderr)
            elif found.verdict in FLAGGED:
                if namer:
                    (signature,) = namer.identify([found.excerpt])
                    row |= {name: getattr(signature, name) for name in SIGNATURE_COLUMNS}
                if html:
                    drawn = sorted(
                        [*drawn, (row, found)],
                        key=lambda pair: (pair[1].verdict, -pair[1].attack_score),
                    )[:MOST_DRAWN]
            writer.writerow(
                {name: inert(v) if isinstance(v, str) else v for name, v in row.items()}
            )
            file.flush()
            counts[row.get("verdict", "unreadable")] += 1
    summary = ", ".join(f"{count} {name}" for name, count in counts.most_common())
    print(f"{summary}. Attack scores above {monitor.threshold:.2f} are suspect.", file=sys.stderr)
    if html:
        from grids_core.report.scan import write_scan_page  # slow to import

        write_scan_page(
            html, summary, drawn, sum(counts[each] for each in FLAGGED), monitor.threshold
        )
    return not counts["unreadable"]


def _row(listed: Listed, found: Scanned | GridsError, layers: list[str]) -> dict[str, Any]:
    named = {"path": _legible(str(listed.path)), "id": _legible(listed.id)}
    if isinstance(found, GridsError):
        return named | {"error": _legible(str(found))}
    figures = {
        "attack_score": found.attack_score,
        "estimated_wer": found.estimated_wer,
        "seconds": found.seconds,
        **dict(zip(("wer_low", "wer_high"), found.wer_interval, strict=True)),
        **dict(zip(layers, found.evidence.tolist(), strict=True)),
    }
    spans = " ".join(f"{start:.2f}-{end:.2f}" for start, end in found.suspect_spans)
    texts = {"transcript": found.transcript, "verdict": found.verdict, "suspect_spans": spans}
    return named | texts | {name: round(value, 4) for name, value in figures.items()}


def _legible(name: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


@contextmanager
def _opened(output: Path | None) -> Iterator[TextIO]:
    """Rows gather beside `output`, so that a stopped scan loses neither them nor the old file."""
    if output is None or (output.exists() and not output.is_file() and not output.is_dir()):
        with nullcontext(sys.stdout) if output is None else output.open("w") as stream:
            yield stream
        return
    partial = output.with_name(f"{output.name}.partial")
    partial.parent.mkdir(parents=True, exist_ok=True)
    with partial.open("w", encoding="utf-8", newline="") as file:
        yield file
    partial.replace(output)


def check_outputs(output: Path | None, html: Path | None) -> None:
    """Refuse to write over anything but an earlier scan: `--output *.wav` is an easy slip."""
    for path, start in ((output, ",".join(COLUMNS[:4])), (html, "<!doctype html>")):
        if path and path.is_dir():
            raise GridsError(f"{path} is a folder; name a file in it")
        if path and path.is_file():
            with path.open("rb") as file:
                head = file.read(len(start))
            if head and head != start.encode():
                raise GridsError(
                    f"{path} exists and is not an earlier scan; name another file, or delete it"
                )
