"""What the tables say, in a few sentences for each model."""

from collections.abc import Iterator, Sequence

import polars as pl

from grids_core.report.figures import condition_name
from grids_core.report.tabulate import Row, figure, number


def findings(tables: dict[str, pl.DataFrame], k: int) -> Iterator[str]:
    """`tables` hold one model's rows. Its conditions have a column `shift`, the ΔLID at `k`."""
    clean, *perturbed = tables["conditions"].to_dicts()
    if clean["wer"] is not None:
        yield f"On clean speech, WER is {number('wer', 3)(clean)}."
    if harmful := [row for row in perturbed if row["delta_wer"] is not None]:
        worst = max(harmful, key=lambda row: row["delta_wer"])
        yield f"WER changes most under {_name(worst)}: by {number('delta_wer')(worst)}."
    yield from _geometry(
        [row for row in perturbed if row["shift"] is not None], tables["layers"].filter(k=k), k
    )
    yield from _correlations(tables["correlations"].filter(measure="lid").drop_nulls("pearson"))
    for detector, name in (("paper", "The paper's detector"), ("monitor", "The monitor")):
        if (
            rows := tables["detection"]
            .filter(detector=detector)
            .drop_nulls("auroc")
            .sort("auroc")
            .to_dicts()
        ):
            hardest = condition_name(rows[0]["attack"], rows[0]["snr"])
            yield f"{name} does worst on {hardest}, with an AUROC of {number('auroc', 3)(rows[0])}."
    yield from _monitor(tables["monitor"])


def _monitor(tests: pl.DataFrame) -> Iterator[str]:
    sentences = {
        ("known", "all benign", "false_alarms"): "It calls {} of benign examples attacks.",
        ("unseen", "all channels", "false_alarms"): "On a channel that it never met, that is {}.",
        ("wer", "all", "pearson"): "Its estimate of WER correlates at {} with the truth.",
    }
    for row in tests.drop_nulls("value").to_dicts():
        if sentence := sentences.get((row["test"], row["subject"], row["metric"])):
            yield sentence.format(number("value", 3)(row))


def _geometry(perturbed: list[Row], layers: pl.DataFrame, k: int) -> Iterator[str]:
    if not perturbed:
        return
    most = max(perturbed, key=lambda row: row["shift"])
    own = layers.filter(pl.col("snr").eq_missing(most["snr"]), perturbation=most["perturbation"])
    peak = own.sort("delta_lid", descending=True, nulls_last=True).row(0, named=True)
    yield (
        f"At k = {k}, ΔLID is largest under {_name(most)}: {figure(most['shift'])} over all "
        f"layers, and {number('delta_lid')(peak)} in layer {peak['layer']}."
    )
    pairs = [
        (attack["shift"], max(beside))
        for attack in perturbed
        if attack["is_attack"]
        and (
            beside := [
                r["shift"] for r in perturbed if not r["is_attack"] and r["snr"] == attack["snr"]
            ]
        )
    ]
    if pairs:
        above = sum(attack > benign for attack, benign in pairs)
        yield f"{above} of {len(pairs)} attacks raise LID more than any benign noise at their SNR."
    if (share := stable_share(perturbed)) is not None:
        left_out = layers["stable_left_out"].to_numpy().max()
        yield (
            f"The stable estimate, which leaves out up to {left_out:.0%} of a layer's frames, "
            f"keeps {share:.0%} of the conditions' summed ΔLID at k = 50."
        )


def stable_share(conditions: Sequence[Row]) -> float | None:
    """How much of the overall ΔLID survives the stable estimate, if LID rose at all."""
    pairs = [(row["delta_lid_stable_k50"], row["delta_lid_k50"]) for row in conditions]
    known = [pair for pair in pairs if None not in pair]
    total = sum(plain for _, plain in known)
    return sum(stable for stable, _ in known) / total if total > 0 else None


def _correlations(correlations: pl.DataFrame) -> Iterator[str]:
    for row in correlations.filter(scope="across").to_dicts():
        harm = "ΔWER" if row["against"] == "delta_wer" else "drift"
        sentence = f"Across conditions, ΔLID and {harm} correlate at {number('pearson')(row)}."
        within = correlations.filter(scope="within").select(pl.col("pearson").median()).item()
        yield sentence + (
            f" Within a condition, the median is {figure(within)}." if within is not None else ""
        )


def _name(row: Row) -> str:
    return condition_name(row["perturbation"], row["snr"])
