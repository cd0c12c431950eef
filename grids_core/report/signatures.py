"""What the report shows of the signature study."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from grids_core.report.canvas import Gallery, panel, style
from grids_core.report.tabulate import Row, Table, number, text
from grids_core.signatures.classes import ALGORITHMS, SYSTEMS
from grids_core.study.signing import SIGNATURE_TABLES

SHOWN_CONFUSIONS = (
    "algorithm",
    "threat",
    "snr",
    "algorithm-on-verifier",
    "algorithm-on-recogniser-plda",
)


def signature_section(folder: Path, gallery: Gallery) -> dict[str, Any] | None:
    files = [folder / f"{name}.parquet" for name in SIGNATURE_TABLES]
    if not all(file.exists() for file in files):
        return None
    figures, confusions, maps = (pl.read_parquet(file, glob=False) for file in files)
    compared: dict[tuple[str, str], dict[str, Any]] = {}
    for row in figures.filter(pl.col("system").is_in(SYSTEMS)).to_dicts():
        compared.setdefault((row["task"], row["metric"]), dict(row))[row["system"]] = _value(row)
    named = {"Task": text("task"), "Figure": text("metric")}
    tail = {"Published": text("published"), "Examples": text("examples")}
    attacks = figures.filter(system="attacks").pivot("metric", index="task", values="value")
    counts = {
        "Attempts": text("attempts"),
        "Kept": text("kept"),
        "Median SNR": number("median_snr", 0),
        "Lost in rounding": text("lost_in_rounding"),
    }
    tables = {
        "systems": Table.of(
            compared.values(), named | {each: text(each) for each in SYSTEMS} | tail, 2
        ),
        "victim": Table.of(
            figures.filter(system="victim").to_dicts(), named | {"Value": _value} | tail, 2
        ),
        "attacks": Table.of(attacks.to_dicts(), {"Attack": text("task")} | counts, 1),
    }
    shown = confusions.filter(pl.col("task").is_in(SHOWN_CONFUSIONS))
    return {
        name: gallery.add_table(f"signatures-{name}", table) for name, table in tables.items()
    } | {
        group: [
            gallery.add(f"signatures-{group}-{system}-{task}", draw(rows, f"{system}: {task}"))
            for (task, system), rows in table.sort("task", maintain_order=True).group_by(
                "task", "system", maintain_order=True
            )
        ]
        for group, table, draw in (("confusions", shown, _confusion), ("maps", maps, _map))
    }


def _value(row: Row) -> str:
    """Counts have no examples behind them."""
    return (text("value") if row["examples"] is None else number("value", 3))(row)


def _ordered(names: set[str]) -> list[str]:
    return sorted(
        names, key=lambda name: (ALGORITHMS.index(name) if name in ALGORITHMS else 99, name)
    )


def _confusion(rows: pl.DataFrame, title: str) -> Axes:
    truths, classes = _ordered({*rows["truth"]}), _ordered({*rows["truth"], *rows["predicted"]})
    counts = np.zeros((len(truths), len(classes)))
    for truth, predicted, count in rows.select("truth", "predicted", "examples").rows():
        counts[truths.index(truth), classes.index(predicted)] = count
    shares = 100 * counts / counts.sum(1, keepdims=True)
    axes = panel(title, "Predicted, % of each row", "True", (4.4, 4.1))
    axes.title.set_fontsize(10)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto", interpolation="none")
    for row, column in np.argwhere(counts):
        share = shares[row, column]
        axes.text(
            column,
            row,
            f"{share:.0f}",
            ha="center",
            va="center",
            size=8,
            color="w" if share > 55 else "k",
        )
    axes.set_xticks(range(len(classes)), classes, rotation=45, ha="right", size=8)
    axes.set_yticks(range(len(truths)), truths, size=8)
    axes.grid(False)
    return axes


def _map(rows: pl.DataFrame, title: str) -> Axes:
    axes = panel(title, "t-SNE 1", "t-SNE 2", (4.4, 4.3))
    for index, label in enumerate(_ordered({*rows["label"]})):
        own = rows.filter(label=label)
        axes.plot(own["x"], own["y"], label=label, alpha=0.75, linewidth=0, **style(index))
    axes.set(xticks=[], yticks=[])
    return axes
