"""What the report shows of the GRIDS study."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from grids_core.config import FIXED_K
from grids_core.report import figures
from grids_core.report.canvas import Gallery, embedded
from grids_core.report.findings import findings
from grids_core.report.tabulate import Cell, Table, number, text
from grids_core.study.study import TABLES
from grids_core.wer import alignment

SMALL_POOL = 20_000  # frames
GLOBAL_MEASURES = {
    "lid_stable": "Stable LID",
    "effective_rank": "Effective rank",
    "pca_top10": "Variance in 10 components",
    "cka": "CKA with clean speech",
}
CONDITION: dict[str, Cell] = {"Perturbation": text("perturbation"), "SNR": text("snr")}
COLUMNS: dict[str, tuple[dict[str, Cell], int]] = {
    "conditions": (
        CONDITION
        | {"Realised SNR": number("realised_snr", 1), "ΔWER": number("delta_wer")}
        | {f"ΔLID, k = {k}": number("delta_lid", 2, f"_k{k}") for k in FIXED_K}
        | {f"Stable ΔLID, k = {FIXED_K[0]}": number("delta_lid_stable", 2, f"_k{FIXED_K[0]}")}
        | {"Selected k": text("k"), "ΔLID": number("delta_lid"), "LID": number("lid")}
        | {"WER": number("wer"), "Success rate": number("success_rate"), "Drift": number("drift")},
        1,
    ),
    "correlations": (
        {"Scope": text("scope"), "Measure": text("measure")}
        | CONDITION
        | {"Points": text("points"), "Pearson": number("pearson"), "Spearman": number("spearman")},
        3,
    ),
    "detection": (
        {
            "Attack": text("attack"),
            "Detector": text("detector"),
            "SNR": text("snr"),
            "AUROC": number("auroc", 3),
        }
        | {
            "AUPRC": number("auprc"),
            "FPR at 95 % TPR": number("fpr_at_95"),
            "Success rate": number("success_rate"),
        },
        2,
    ),
    "monitor": (
        {
            "Test": text("test"),
            "On": text("subject"),
            "Figure": text("metric"),
            "Value": number("value", 3),
            "Examples": text("examples"),
        },
        3,
    ),
}


def study_section(folder: Path, gallery: Gallery) -> dict[str, Any] | None:
    """None if `folder` has no tables of this release."""
    records, files = (
        list(folder.glob("study-*.json")),
        [folder / f"{name}.parquet" for name in TABLES],
    )
    if not records or not all(file.exists() for file in files):
        return None
    record = json.loads(records[0].read_bytes())
    tables = {file.stem: pl.read_parquet(file, glob=False) for file in files}
    layers, conditions, utterances = tables["layers"], tables["conditions"], tables["utterances"]
    clean = utterances.filter(perturbation="clean", model=conditions["model"][0])
    # Curves are comparable only at one k, and the selection rule may differ between conditions.
    k = min(layers["k"].unique().sort(), key=lambda each: abs(each - FIXED_K[0]))
    tables["conditions"] = conditions.with_columns(
        shift=pl.coalesce(f"delta_lid_k{FIXED_K[0]}", "delta_lid")
    )
    styles, kinds = (
        figures.perturbation_styles(conditions),
        conditions.filter(pl.col("perturbation") != "clean")["is_attack"],
    )
    return {
        "k": k,
        "models": [
            _model(name, {n: t.filter(model=name) for n, t in tables.items()}, k, styles, gallery)
            for name in conditions["model"].unique(maintain_order=True)
        ],
        "lacking": [
            name
            for name, kind in (("an attack", True), ("a benign perturbation", False))
            if kind not in kinds
        ],
        "has_rivals": (tables["detection"]["detector"] != "paper").any(),
        "utterances": len(clean),
        "speakers": clean["speaker"].drop_nulls().n_unique(),
        "without_speaker": clean["speaker"].null_count(),
        "frames": clean["frames"].sum(),
        "is_small": clean["frames"].sum() < SMALL_POOL,
        "queries": layers["queries"][0],
        "undefined": layers.filter(k=k)["undefined"].sum(),
        "excerpts": _excerpts(pl.read_parquet(folder / "excerpts.parquet", glob=False), utterances),
        "config": record["config"],
        "made": json.dumps(_provenance(record), indent=2),
    }


def _model(
    name: str, tables: dict[str, pl.DataFrame], k: int, styles: figures.Styles, gallery: Gallery
) -> dict[str, Any]:
    layers, conditions = tables["layers"].filter(k=k), tables["conditions"]
    clean, is_perturbed = (
        tables["utterances"].filter(perturbation="clean"),
        pl.col("perturbation") != "clean",
    )
    top = 1.05 * (layers.select(pl.max_horizontal("lid", "lid_high").max()).item() or 1)
    levels = {
        f"{snr:g} dB": pl.col("snr").is_null() | (pl.col("snr") == snr)
        for snr in layers["snr"].drop_nulls().unique().sort()
    }
    levels = levels or {"All conditions": pl.lit(True)}
    lowest, is_lowest = next(iter(levels.items()))
    drawn = {
        "curves": {
            f"lid-{title.split()[0].lower()}": figures.layer_curves(
                layers.filter(chosen), "lid", title, "LID", styles, top
            )
            for title, chosen in levels.items()
        },
        "measures": {
            column: figures.layer_curves(layers.filter(is_lowest), column, lowest, label, styles)
            for column, label in GLOBAL_MEASURES.items()
        },
        "shifts": {},
        "scatter": {},
        "roc": _roc_panels(tables["roc"]),
    }
    if len(conditions) > 1:
        drawn["shifts"] = {
            "k": figures.sensitivity_to_k(tables["layers"].filter(is_lowest), lowest, styles),
            "heat-map": figures.heat_map(layers.filter(is_perturbed), f"k = {k}"),
        }
        if clean["drift"].count():
            damage = "delta_wer" if clean["wer"].count() else "drift"
            drawn["scatter"] = {
                "lid-wer": figures.lid_against_wer(
                    conditions.filter(is_perturbed), name, damage, styles
                )
            }
    return {
        "name": name,
        "findings": list(findings(tables, k)),
        "has_head": clean["drift"].count() > 0,
        "untranscribed": clean["reference"].null_count(),
        "unwritable": "".join(clean["unwritable"].drop_nulls()),
        **{
            group: [gallery.add(f"{name}-{part}", axes) for part, axes in panels.items()]
            for group, panels in drawn.items()
        },
        **{
            table: gallery.add_table(
                f"{name}-{table}", Table.of(tables[table].to_dicts(), *columns)
            )
            for table, columns in COLUMNS.items()
        },
    }


def _roc_panels(roc: pl.DataFrame) -> dict[str, Any]:
    """For each attack: the paper's detector at each SNR, and every detector at the highest."""
    panels = {}
    for (attack,), own in roc.group_by("attack", maintain_order=True):
        level = pl.col("snr").map_elements("{:g} dB".format, pl.String).fill_null("as given")
        paper = own.filter(detector="paper").with_columns(label=level)
        panels[f"roc-{attack}"] = figures.roc_curves(paper, f"{attack}: the paper's detector")
        hardest = own.filter(
            pl.col("snr").eq_missing(pl.col("snr").max()), pl.col("detector") != "paper"
        )
        if len(hardest):
            title = figures.condition_name(attack, hardest["snr"][0])
            panels[f"roc-{attack}-detectors"] = figures.roc_curves(
                hardest.with_columns(label="detector"), title
            )
    return panels


def _excerpts(excerpts: pl.DataFrame, utterances: pl.DataFrame) -> list[dict[str, Any]]:
    rows = excerpts.join(
        utterances,
        ["model", "perturbation", "snr", "utterance"],
        nulls_equal=True,
        maintain_order="left",
    )
    found = []
    for (name,), own in rows.group_by("utterance", maintain_order=True):
        said = own["reference"][0] or own["hypothesis"][0] or ""
        versions = [
            {
                "name": figures.condition_name(row["perturbation"], row["snr"]),
                "source": embedded("audio/flac", row["flac"]),
                "runs": alignment(said, row["hypothesis"] or ""),
            }
            for row in own.to_dicts()
        ]
        found.append({"name": name, "model": own["model"][0], "versions": versions})
    return found


def _provenance(record: dict[str, Any]) -> dict[str, Any]:
    """The record, with each stage's distinct runs in place of each condition's."""
    runs: dict[str, list[Any]] = {}
    for stages in record["conditions"].values():
        for stage, each in stages.items():
            runs.setdefault(stage, []).extend([r for r in each if r not in runs.get(stage, [])])
    return {"config": record["config"], "stages": record["stages"], "runs": runs}
