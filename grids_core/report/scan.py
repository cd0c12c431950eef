"""The page of `grids scan --html`: each flagged recording's waveform and evidence."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from grids_core.monitor.result import Scanned
from grids_core.report.canvas import COLOURS, as_svg
from grids_core.report.html import write_page

MOST_POINTS = 1200
STRONG_EVIDENCE = 10  # deviations


def write_scan_page(
    path: Path,
    summary: str,
    drawn: list[tuple[dict[str, Any], Scanned]],
    flagged: int,
    threshold: float,
) -> None:
    recordings = [row | {"picture": as_svg(_picture(found, threshold))} for row, found in drawn]
    write_page(
        path,
        "scan.html",
        summary=summary,
        recordings=recordings,
        flagged=flagged,
        threshold=threshold,
    )


def _picture(found: Scanned, threshold: float) -> Figure:
    figure = Figure(figsize=(7, 4.4), layout="constrained")
    wave, score, layers = figure.subplots(3, sharex=True, height_ratios=[1, 1, 1.7])
    cuts = np.arange(0, len(found.outline), len(found.outline) // MOST_POINTS + 1)
    time, low, high = found.outline.T
    wave.fill_between(
        time[cuts],
        np.minimum.reduceat(low, cuts),
        np.maximum.reduceat(high, cuts),
        color=COLOURS[0],
        lw=0.3,
    )
    for start, end in found.suspect_spans:
        wave.axvspan(start, end, facecolor="none", edgecolor=COLOURS[3], hatch="//", alpha=0.7)

    # Spans overlap by half, so each is drawn over the time that lies nearest to its middle.
    middles = found.times.mean(1)
    edges = np.concatenate(
        [found.times[0, :1], (middles[1:] + middles[:-1]) / 2, found.times[-1, 1:]]
    )
    score.stairs(found.span_scores, edges, baseline=None, color="k", lw=1.5)
    score.axhline(threshold, color=COLOURS[3], linestyle="--", lw=1)
    score.set_ylim(
        min(-1.3, found.span_scores.min() - 0.2),
        max(1.3, found.attack_score + 0.2, threshold + 0.2),
    )
    count = found.span_evidence.shape[1]
    mesh = layers.pcolormesh(
        edges,
        np.arange(count + 1) + 0.5,
        found.span_evidence.T,
        cmap="Oranges",
        vmin=0,
        vmax=STRONG_EVIDENCE,
        rasterized=True,
    )
    figure.colorbar(mesh, ax=layers, label="Evidence", pad=0.02)
    wave.set(ylabel="Wave", yticks=[])
    score.set(ylabel="Attack score")
    layers.set(
        xlabel="Seconds",
        ylabel="Layer",
        xlim=(0, found.seconds),
        yticks=range(1, count + 1, max(1, count // 6)),
    )
    return figure
