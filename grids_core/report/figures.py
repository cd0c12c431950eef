"""The figures of the GRIDS study, each from one model's rows."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import MaxNLocator

from grids_core.report.canvas import panel, style

Styles = dict[str, dict[str, Any]]


def perturbation_styles(conditions: pl.DataFrame) -> Styles:
    """Attacks have solid lines."""
    kinds = conditions.filter(pl.col("perturbation") != "clean").select("perturbation", "is_attack")
    styles = {
        name: style(index, solid=is_attack)
        for index, (name, is_attack) in enumerate(kinds.unique(maintain_order=True).rows())
    }
    return styles | {"clean": {"color": "#000000", "linestyle": ":"}}


def condition_name(perturbation: str, snr: float | None) -> str:
    return perturbation if snr is None else f"{perturbation}, {snr:g} dB"


def layer_curves(
    layers: pl.DataFrame,
    column: str,
    title: str,
    label: str,
    styles: Styles,
    top: float | None = None,
) -> Axes:
    """A curve for each perturbation, with a band if the column has an interval."""
    axes = panel(title, "Layer", label)
    for (name,), curve in layers.group_by("perturbation", maintain_order=True):
        axes.plot(curve["layer"], curve[column], label=name, **styles[name])
        if f"{column}_low" in curve:
            low, high = (curve[f"{column}_{end}"].to_numpy() for end in ("low", "high"))
            axes.fill_between(
                curve["layer"], low, high, color=styles[name]["color"], alpha=0.15, lw=0
            )
    axes.set_ylim(0, top)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return axes


def heat_map(layers: pl.DataFrame, title: str) -> Axes:
    rows = layers.group_by("perturbation", "snr", maintain_order=True).agg("delta_lid")
    values = np.array(rows["delta_lid"].to_list(), float)
    axes = panel(title, "Layer", "Condition", (5.2, 1.5 + 0.2 * max(len(rows), 3)))
    extent = 0.5, values.shape[1] + 0.5, len(rows) - 0.5, -0.5
    image = axes.imshow(
        values,
        cmap="PuOr_r",
        norm=CenteredNorm(),
        aspect="auto",
        extent=extent,
        interpolation="none",
    )
    axes.set_yticks(range(len(rows)), [condition_name(*row[:2]) for row in rows.rows()], fontsize=8)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(False)
    axes.figure.colorbar(image, label="ΔLID")
    return axes


def sensitivity_to_k(layers: pl.DataFrame, title: str, styles: Styles) -> Axes:
    """ΔLID over all layers, from the rows of clean speech and of one SNR."""
    overall = layers.group_by("perturbation", "k", maintain_order=True).agg(
        lid=1 / (1 / pl.col("lid")).mean()
    )
    curves = {
        name: curve["lid"].to_numpy()
        for (name,), curve in overall.group_by("perturbation", maintain_order=True)
    }
    axes, ks, clean = (
        panel(title, "k", "ΔLID"),
        overall["k"].unique(maintain_order=True),
        curves.pop("clean"),
    )
    for name, curve in curves.items():
        axes.semilogx(ks, curve - clean, label=name, **styles[name])
    axes.set_xticks(ks, map(str, ks))
    axes.minorticks_off()
    return axes


def lid_against_wer(conditions: pl.DataFrame, title: str, damage: str, styles: Styles) -> Axes:
    """A point for each perturbed condition, joined across SNRs. The lowest SNR is named."""
    label = "ΔWER" if damage == "delta_wer" else "Drift from the clean transcript"
    axes = panel(title, "ΔLID", label, (4.8, 4.2))
    for (name,), points in conditions.group_by("perturbation", maintain_order=True):
        axes.plot(points["shift"], points[damage], label=name, linewidth=0.8, **styles[name])
        for snr, x, y in points.select("snr", "shift", damage).drop_nulls().head(1).rows():
            axes.annotate(f"{snr:g} dB", (x, y), (-4, 5), textcoords="offset points", fontsize=7)
    return axes


def roc_curves(points: pl.DataFrame, title: str) -> Axes:
    """A curve for each `label`."""
    axes = panel(title, "False alarms", "Attacks found", (4.4, 4.1))
    for index, ((label,), curve) in enumerate(points.group_by("label", maintain_order=True)):
        axes.plot(
            curve["false_alarms"],
            curve["hits"],
            label=label,
            markevery=(index % 6, 6),
            **style(index),
        )
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return axes
