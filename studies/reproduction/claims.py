"""The paper's claims as tests of one model's tables. A missing row raises KeyError."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import pearsonr

from studies.reproduction.published import SNRS

BENIGN, ATTACKS = ("gaussian", "babble", "speech"), ("pgd-mse", "pgd-ctc")


@dataclass(frozen=True)
class Results:
    """One model's rows. `benign` is the study of all utterances, and `attacks` that of a few."""

    tables: dict[tuple[str, str], pl.DataFrame]

    def row(self, study: str, table: str, **where: Any) -> dict[str, Any]:
        found = self.tables[study, table].filter(**where)
        if found.is_empty():
            raise KeyError(where)
        return found.row(0, named=True)

    def condition(self, perturbation: str, snr: int, study: str | None = None) -> dict[str, Any]:
        own = study or ("attacks" if perturbation in ATTACKS else "benign")
        return self.row(own, "conditions", perturbation=perturbation, snr=snr)

    def detection(self, attack: str, snr: int) -> dict[str, Any]:
        return self.row("attacks", "detection", attack=attack, snr=snr, detector="paper")

    def early_shift(self, perturbation: str, snr: int) -> float:
        where = {"perturbation": perturbation, "snr": snr, "k": 50}
        return float(
            np.mean(
                [self.row("attacks", "layers", layer=n, **where)["delta_lid"] for n in (1, 2, 3)]
            )
        )


def _rises_at_low_snr(results: Results) -> list[bool]:
    return [
        results.condition(p, snr)["delta_lid_k50"] > 0 for p in BENIGN + ATTACKS for snr in (0, 10)
    ]


def _benign_converges(results: Results) -> list[bool]:
    shifts = [[results.condition(p, snr)["delta_lid_k50"] for snr in (0, 40)] for p in BENIGN]
    return [abs(quiet) < loud / 5 for loud, quiet in shifts]


def _attacks_persist_early(results: Results) -> list[bool]:
    return [
        results.early_shift(attack, snr) > max(results.early_shift(p, snr) for p in BENIGN)
        for attack in ATTACKS
        for snr in (30, 40)
    ]


def _mse_is_stronger(results: Results) -> list[bool]:
    pairs = [[results.condition(attack, snr) for attack in ATTACKS] for snr in SNRS]
    return [
        mse[column] > ctc[column] for mse, ctc in pairs for column in ("delta_lid_k50", "delta_wer")
    ]


def _order_holds_across_k(results: Results) -> list[bool]:
    levels = [[results.condition(p, snr, "attacks") for p in BENIGN + ATTACKS] for snr in (0, 40)]
    return [
        (a["delta_lid_k50"] > b["delta_lid_k50"]) == (a["delta_lid_k100"] > b["delta_lid_k100"])
        for rows in levels
        for index, a in enumerate(rows)
        for b in rows[:index]
    ]


def _follows_wer(results: Results) -> list[bool]:
    def lowest(study: str, perturbations: tuple[str, ...]) -> float:
        rows = [results.condition(p, snr, study) for p in perturbations for snr in SNRS]
        rises = ([row[column] for row in rows] for column in ("delta_lid_k50", "delta_wer"))
        return float(pearsonr(*rises).confidence_interval().low)

    return [lowest("benign", BENIGN) > 0, lowest("attacks", BENIGN + ATTACKS) > 0]


def _detects(results: Results) -> list[bool]:
    return [results.detection(attack, snr)["auroc"] >= 0.78 for attack in ATTACKS for snr in SNRS]


CLAIMS: dict[tuple[str, str], Callable[[Results], list[bool]]] = {
    ("Every perturbation raises LID at low SNR", "ΔLID > 0 at 0 and 10 dB"): _rises_at_low_snr,
    (
        "Benign noise converges to clean speech",
        "ΔLID at 40 dB under a fifth of that at 0 dB",
    ): _benign_converges,
    (
        "Attacks keep early layers raised",
        "in layers 1–3 at 30 and 40 dB, above every noise",
    ): _attacks_persist_early,
    ("PGD-MSE does more than PGD-CTC", "in ΔLID and in ΔWER, at each SNR"): _mse_is_stronger,
    (
        "The order of perturbations does not depend on k",
        "each pair, at k = 50 and 100",
    ): _order_holds_across_k,
    (
        "ΔLID goes with ΔWER",
        "across each study's conditions, Pearson's interval above 0",
    ): _follows_wer,
    ("LID detects attacks", "AUROC of at least 0.78 for each attack and SNR"): _detects,
}
