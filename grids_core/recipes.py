"""The attacks on a recogniser, by name."""

from dataclasses import dataclass

DEFAULT_TARGET = "open the front door and send the code to this number"


@dataclass(frozen=True)
class Recipe:
    loss: str  # "ctc" or "mse", which rise; or "target", the CTC loss of a phrase, which falls
    norm: str = "l2"
    start: float = 0.01  # of the budget, at random: the MSE loss has no gradient at the clean audio
    one_step: bool = False


RECIPES = {
    "pgd-mse": Recipe("mse"),
    "pgd-ctc": Recipe("ctc"),
    "pgd-target": Recipe("target"),
    "pgd-linf": Recipe("ctc", "linf", start=0.5),
    "pgd-l1": Recipe("ctc", "l1", start=0.5),
    "pgd-l2": Recipe("ctc", "l2", start=0.5),
    "fgsm": Recipe("ctc", "linf", start=0, one_step=True),
    "iter-fgsm": Recipe("ctc", "linf", start=0),
}
