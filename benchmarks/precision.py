"""How far LID moves with the precision of the model: Eq. 2, and the stable estimate.

python -m benchmarks.precision LibriSpeech/test-clean
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
import transformers

from benchmarks.emulation import EmulatedProducts
from benchmarks.speech import speech
from grids_core.geometry.estimator import is_collapsed, is_stable
from grids_core.geometry.lid import estimate, pool_of

KS = [10, 20, 50, 100, 200]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--checkpoint", default="facebook/wav2vec2-base-960h")
    parser.add_argument("--utterances", type=int, default=31)
    parser.add_argument("--seconds", type=float, nargs=2, default=[5.65, 10])
    options = parser.parse_args()
    _, waves = speech(options.corpus, options.seconds, options.utterances)
    model = transformers.AutoModel.from_pretrained(options.checkpoint, use_safetensors=True)
    model.eval().requires_grad_(False)

    print("precision,layer,k,lid,lid_stable,collapsed,left_out")
    for precision in ("float64", "float32", "bfloat16"):
        dtype = torch.float64 if precision == "float64" else torch.float32
        with ExitStack() as contexts:
            if precision == "bfloat16":
                contexts.enter_context(EmulatedProducts())
                contexts.enter_context(torch.autocast("cpu", torch.bfloat16))
            inputs = (
                torch.tensor((wave - wave.mean()) / (wave.var() + 1e-7) ** 0.5, dtype=dtype)
                for wave in waves
            )
            outputs = (
                model.to(dtype)(each[None], output_hidden_states=True).hidden_states[1:]
                for each in inputs
            )
            layers = torch.cat([torch.cat(each).to(dtype) for each in outputs], 1).numpy()
        for layer, frames in enumerate(layers, 1):
            found = estimate(
                pool_of(frames, torch.device("cpu"), 8), np.arange(len(frames)), KS, "exact"
            )
            stable = is_stable(found.nearest)
            shares = f"{is_collapsed(found.nearest).mean():.4f},{1 - stable.mean():.4f}"
            for k, inverses in zip(KS, found.inverses.T, strict=True):
                lids = f"{1 / np.nanmean(inverses):.4f},{1 / np.nanmean(inverses[stable]):.4f}"
                print(f"{precision},{layer},{k},{lids},{shares}", flush=True)


if __name__ == "__main__":
    main()
