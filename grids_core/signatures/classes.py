"""The classes that signatures tell apart."""

BENIGN = "benign"
THREATS = {
    BENIGN: BENIGN,
    "fgsm": "linf",
    "iter-fgsm": "linf",
    "pgd-linf": "linf",
    "pgd-l1": "l1",
    "pgd-l2": "l2",
    "cw-linf": "linf",
    "cw-l0": "l0",
    "cw-l2": "l2",
}
ALGORITHMS = tuple(THREATS)
UNKNOWN = ("cw-linf", "cw-l0", "cw-l2")  # left out of the extractors that meet unknown attacks
ON_RECOGNISER = (BENIGN, "fgsm", "pgd-linf", "pgd-l1", "pgd-l2")
RECOGNISER_BOUNDS = (1e-4, 1e-3, 1e-2, 0.1, 0.2)
TASKS = ("algorithm", "threat", "snr")
SYSTEMS = ("grids", "paper")
SNR_BINS = 0, 60  # the first and the last, which are open


def snr_class(decibels: float | None) -> str:
    if decibels is None:
        return BENIGN
    return str(10 * round(min(max(decibels, SNR_BINS[0]), SNR_BINS[1]) / 10))
