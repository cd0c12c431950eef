"""The paper's claims, each as a list of cases that hold or fail in one model's tables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product

import numpy as np
from scipy.stats import pearsonr

from studies.reproduction.kept import ATTACKS, BENIGN, STUDIES, Results
from studies.reproduction.published import SNRS, TABLE_4

NOT_RUN = "not run"
LID, WER = "delta_lid_k50", "delta_wer"
EARLY, MIDDLE, LATE = slice(0, 3), slice(2, 8), slice(-3, None)  # of the layers


@dataclass(frozen=True)
class Claim:
    says: str
    test: str
    cases: Callable[[Results], list[bool]]

    def verdict(self, results: Results) -> str:
        try:
            cases = self.cases(results)
        except KeyError:
            return NOT_RUN
        held, count = sum(cases), len(cases)
        word = "holds" if held == count else "holds in part" if 2 * held >= count else "fails"
        return f"{word} ({held} of {count})"


def _falls_with_depth(results: Results) -> list[bool]:
    conditions = [("clean", None), *product(BENIGN, SNRS)]
    curves = [results.layers("benign", *each)["lid"].to_numpy() for each in conditions]
    return [curve[LATE].mean() < curve[EARLY].mean() for curve in curves]


def _peaks_in_the_middle(results: Results) -> list[bool]:
    curves = [results.layers("benign", "clean", None, k)["lid"].to_numpy() for k in (50, 100)]
    expected = results.published_as == "wav2vec2"
    return [(np.diff(curve[MIDDLE]).max() > 0) == expected for curve in curves]


def _rises_at_low_snr(perturbations: tuple[str, ...], results: Results) -> list[bool]:
    conditions = product(perturbations, (0, 10))
    return [results.condition(*each)["delta_lid_low_k50"] > 0 for each in conditions]


def _falls_as_snr_rises(perturbations: tuple[str, ...], results: Results) -> list[bool]:
    return [
        results.condition(name, snr + 20)[column] < results.condition(name, snr)[column]
        for name, snr, column in product(perturbations, (0, 10, 20), (LID, WER))
    ]


def _noise_converges(results: Results) -> list[bool]:
    return [abs(results.condition(p, 40)[LID]) < results.condition(p, 0)[LID] / 5 for p in BENIGN]


def _gaussian_is_mild(results: Results) -> list[bool]:
    return [results.condition("gaussian", snr)["delta_wer_low"] <= 0.04 for snr in SNRS]


def _order_holds_across_k(study: str, results: Results) -> list[bool]:
    return [
        (a[LID] > b[LID]) == (a["delta_lid_k100"] > b["delta_lid_k100"])
        for snr in (0, 40)
        for a, b in combinations([results.condition(p, snr, study) for p in STUDIES[study]], 2)
    ]


def _follows_wer(study: str, results: Results) -> list[bool]:
    rows = [results.condition(*each, study) for each in product(STUDIES[study], SNRS)]
    rises = ([row[column] for row in rows] for column in (LID, WER))
    return [pearsonr(*rises).confidence_interval().low > 0]


def _lead(results: Results, attack: str, snr: int, layers: slice) -> float:
    """Of an attack's ΔLID in these layers, over that of the strongest noise."""
    own, *noises = (
        results.layers("attacks", name, snr)["delta_lid"].to_numpy()[layers].mean()
        for name in (attack, *BENIGN)
    )
    return float(own - max(noises))


def _attacks_persist_early(results: Results) -> list[bool]:
    return [_lead(results, *each, EARLY) > 0 for each in product(ATTACKS, (30, 40))]


def _early_layers_separate_best(results: Results) -> list[bool]:
    conditions = product(ATTACKS, SNRS)
    return [_lead(results, *each, EARLY) > _lead(results, *each, LATE) for each in conditions]


def _does_more(stronger: tuple[str, ...], weaker: tuple[str, ...], results: Results) -> list[bool]:
    return [
        results.condition(name, snr)[column]
        > max(results.condition(other, snr, "attacks")[column] for other in weaker)
        for name, snr, column in product(stronger, SNRS, (LID, WER))
    ]


def _detects(results: Results) -> list[bool]:
    return [results.detection(*each)["auroc"] >= 0.78 for each in product(ATTACKS, SNRS)]


def _detection_fades(results: Results) -> list[bool]:
    return [results.detection(a, 40)["auroc"] < results.detection(a, 0)["auroc"] for a in ATTACKS]


def _same_attack_is_easier(results: Results) -> list[bool]:
    ours = {a: sum(results.detection(a, snr)["auroc"] for snr in SNRS) for a in ATTACKS}
    harder, easier = sorted(ATTACKS, key=lambda a: sum(TABLE_4[results.published_as][a][0]))
    return [ours[easier] > ours[harder]]


RISES = "ΔLID's interval is above 0, at 0 and 10 dB"
FALLS = "each is lower 20 dB further on"
ORDER = "each pair at 0 and 40 dB, k = 50 against 100"
FOLLOWS = "Fisher's interval for Pearson's r across conditions is above 0"
MORE = "in ΔLID and in ΔWER, at each SNR"

CLAIMS = {
    "benign": [
        Claim("LID falls with depth", "layers 10–12 against 1–3", _falls_with_depth),
        Claim(
            "Only wav2vec 2.0 peaks in the middle layers",
            "clean LID rises between layers 3 and 8, at k = 50 and at 100",
            _peaks_in_the_middle,
        ),
        Claim("Loud noise raises LID", RISES, partial(_rises_at_low_snr, BENIGN)),
        Claim("ΔLID and ΔWER fall as SNR rises", FALLS, partial(_falls_as_snr_rises, BENIGN)),
        Claim(
            "Noise converges to clean speech",
            "ΔLID at 40 dB is under a fifth of that at 0 dB",
            _noise_converges,
        ),
        Claim(
            "Gaussian noise is mild", "ΔWER's interval starts at 0.04 or less", _gaussian_is_mild
        ),
        Claim("k does not change the order", ORDER, partial(_order_holds_across_k, "benign")),
        Claim("ΔLID goes with ΔWER", FOLLOWS, partial(_follows_wer, "benign")),
    ],
    "attacks": [
        Claim("Loud attacks raise LID", RISES, partial(_rises_at_low_snr, ATTACKS)),
        Claim("ΔLID and ΔWER fall as SNR rises", FALLS, partial(_falls_as_snr_rises, ATTACKS)),
        Claim("Attacks do more than any noise", MORE, partial(_does_more, ATTACKS, BENIGN)),
        Claim(
            "PGD-MSE does more than PGD-CTC", MORE, partial(_does_more, ("pgd-mse",), ("pgd-ctc",))
        ),
        Claim(
            "Faint attacks keep early layers raised",
            "in layers 1–3 at 30 and 40 dB, above every noise",
            _attacks_persist_early,
        ),
        Claim(
            "Early layers separate best",
            "the lead over every noise, in layers 1–3 against 10–12",
            _early_layers_separate_best,
        ),
        Claim("k does not change the order", ORDER, partial(_order_holds_across_k, "attacks")),
        Claim("ΔLID goes with ΔWER", FOLLOWS, partial(_follows_wer, "attacks")),
        Claim("LID detects attacks", "AUROC is at least 0.78 at each SNR", _detects),
        Claim("Faint attacks are harder to detect", "AUROC at 40 against 0 dB", _detection_fades),
        Claim("The easier attack to detect is Table 4's", "by mean AUROC", _same_attack_is_easier),
    ],
}
