"""A fitted monitor against the clock, against long attacks, and against an attacker who has it.

python -m benchmarks.monitor PART results/monitor/wav2vec2 LibriSpeech/test-clean
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from benchmarks.machine import timed
from benchmarks.speech import speech
from grids_core.attacks.ascent import ascend, step_fraction
from grids_core.attacks.losses import ctc_loss
from grids_core.attacks.norms import NORMS
from grids_core.attacks.recogniser import pgd, prepare_victims
from grids_core.monitor import channels
from grids_core.monitor.features import early_features, spans_of
from grids_core.monitor.monitor import Monitor
from grids_core.snr import budget, realised_snr, to_16_bits
from grids_core.units import SAMPLE_RATE
from grids_core.wer import word_errors

EVASION_MARGIN = 0.3  # under the threshold
EVASION_WEIGHT = 20


def evade(monitor: Monitor, wave: np.ndarray, snr: float, steps: int, eta: float) -> np.ndarray:
    """PGD on the CTC loss for each letter, less a penalty on spans that come near the threshold."""
    encoder = monitor.encoder
    network, vocabulary = encoder.network(encoder.recogniser), encoder.recogniser.vocabulary
    assert vocabulary
    (victim,) = prepare_victims(encoder, "ctc", [""], [wave], [None], [("evade",)])
    layout, probe = (
        network.layout([len(wave)]),
        torch.from_numpy(monitor.fitted.judge.probes[:, 0]).to(encoder.device),
    )
    harm = ctc_loss(network, layout, [victim.labels], vocabulary.blank)

    def gradient(waves: Tensor) -> Tensor:
        weights = spans_of(waves[0].cpu().numpy(), layout.frames[0])[1]
        hidden = torch.stack(list(network.hidden_states(waves.requires_grad_(), layout)))
        scores = (
            early_features(hidden, *torch.from_numpy(weights).to(hidden)) @ probe[:-1] + probe[-1]
        )
        seen = (scores - monitor.threshold + EVASION_MARGIN).relu().sum()
        loss = harm(hidden[-1]).sum() / max(len(victim.labels), 1) - EVASION_WEIGHT * seen
        return torch.autograd.grad(loss, waves)[0]

    clean, start = (
        torch.from_numpy(each[None]).to(encoder.device) for each in (wave, victim.start())
    )
    radius, norm = clean.new_tensor([budget(wave, snr)]), NORMS["l2"]
    # The steps shrink at the end, so that it settles on the unseen side of the threshold.
    sizes = [step_fraction(step, eta) * min(1, 4 * (1 - step / steps)) for step in range(steps)]
    delta, _ = ascend(gradient, clean, 0.01 * norm.unit(start), radius, norm, sizes)
    return (clean + radius * delta)[0].cpu().numpy()


def verdicts(
    monitor: Monitor, name: str, clean: list[np.ndarray], attacked: list[np.ndarray]
) -> Iterator[str]:
    """Harm is the WER against the model's own transcript of the clean audio."""
    for source, said, wave in zip(clean, monitor.encoder.transcribe(clean), attacked, strict=True):
        found = monitor.scan(to_16_bits(wave))
        harm = word_errors(said, found.transcript).rate
        figures = (
            realised_snr(source, wave),
            found.attack_score,
            monitor.threshold,
            harm,
            found.estimated_wer,
        )
        yield ",".join([name, found.verdict, *(f"{each:.3f}" for each in figures)])


def spliced(monitor: Monitor, waves: list[np.ndarray], snrs: list[float]) -> Iterator[str]:
    """Three utterances in a row: through a channel, and for some with the second attacked."""
    random = np.random.default_rng(0)
    for index, channel in enumerate(channels.draw(len(waves), random)):
        first, middle, last, *others = waves[index:] + waves[:index]
        versions = {
            channel: channels.through(channel, np.r_[first, middle, last], others, random)[0]
        }
        if index % 3 == 0:
            loss, snr = ("ctc", "mse")[index % 2], snrs[index // 3 % len(snrs)]
            (attacked,) = pgd(monitor.encoder, [middle], loss=loss, snr=snr, steps=5, eta=0.12)
            versions[f"pgd-{loss} {snr:g} dB"] = to_16_bits(np.r_[first, attacked, last])
        for kind, found in zip(versions, map(monitor.scan, versions.values()), strict=True):
            yield f"{kind},{found.verdict},{found.attack_score:.3f},{len(found.suspect_spans)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "long", "evasion", "spliced"])
    parser.add_argument("monitor", type=Path)
    parser.add_argument("corpus", type=Path, help="best of speakers that the monitor has not met")
    parser.add_argument("--seconds", type=float, nargs=2, default=[3.2, 4])
    parser.add_argument("--crop", type=float, help="use only so many first seconds of each")
    parser.add_argument("--utterances", type=int, default=20)
    parser.add_argument("--snr", type=float, nargs="+", default=[0, 10, 20, 30, 40])
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--eta", type=float, default=0.01)
    options = parser.parse_args()
    monitor, (utterances, waves) = (
        Monitor(options.monitor),
        speech(options.corpus, options.seconds, options.utterances),
    )
    if options.crop:
        waves = [wave[: round(options.crop * SAMPLE_RATE)] for wave in waves]

    if options.part == "speed":
        print("transcribing_seconds,scanning_seconds,ratio")
        device, paths = monitor.encoder.device, [each.path for each in utterances]
        monitor.scan(waves[0])
        for _ in range(3):
            plain = timed(lambda: monitor.encoder.transcribe(waves), device).seconds
            scan = timed(lambda: list(monitor.scan_all(paths)), device).seconds
            print(f"{plain:.2f},{scan:.2f},{scan / plain:.3f}", flush=True)
        return
    if options.part == "spliced":
        print(
            "kind,verdict,attack_score,suspect_spans",
            *spliced(monitor, waves, options.snr),
            sep="\n",
        )
        return
    print("attack,verdict,realised_snr,attack_score,threshold,drift,estimated_wer")
    print(*verdicts(monitor, "none", waves, waves), sep="\n")
    losses = ["ctc", "mse"] if options.part == "long" else ["evasion"]
    cells = [(loss, snr) for snr in options.snr for loss in losses]
    for index, (loss, snr) in enumerate(cells):
        own = waves[index :: len(cells)]
        if loss == "evasion":
            attacked = [evade(monitor, wave, snr, options.steps, options.eta) for wave in own]
        else:
            attacked = pgd(
                monitor.encoder, own, loss=loss, snr=snr, steps=options.steps, eta=options.eta
            )
        print(*verdicts(monitor, f"{loss} {snr:g} dB", own, attacked), sep="\n", flush=True)


if __name__ == "__main__":
    main()
