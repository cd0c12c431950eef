"""The recogniser's two losses (Eq. 11 and 14), and their gradients at the waveform."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from grids_core.attacks.ascent import Gradient
from grids_core.attacks.norms import unit_rows
from grids_core.encoders.layout import Layout, join, prefix_mask
from grids_core.encoders.network import Network

# The last hidden state, [rows, width] in float32, to one loss for each utterance.
Loss = Callable[[Tensor], Tensor]

# The norm of each utterance's gradient as it enters the network. In wav2vec2-base-960h its values
# then stay under 1e3, well inside float16's range.
ENTRY_NORM = 4.0


def mse_loss(network: Network, layout: Layout, clean: Tensor) -> Loss:
    # From the same network as the attack, so that the rounding of its weights cancels.
    with torch.no_grad():
        target = network.last_hidden_state(clean, layout).float()
    frames = layout.is_speech.sum(1)

    def loss(hidden: Tensor) -> Tensor:
        errors = layout.by_utterance((hidden - target).square().mean(1, keepdim=True))[..., 0]
        return errors.where(layout.is_speech, 0).sum(1) / frames

    return loss


def ctc_loss(
    network: Network, layout: Layout, labels: list[list[int]], blank: int, sign: int = 1
) -> Loss:
    targets = torch.tensor([label for each in labels for label in each], dtype=torch.long)
    targets = targets.to(network.device)
    lengths = torch.tensor(layout.frames), torch.tensor([len(each) for each in labels])

    def loss(hidden: Tensor) -> Tensor:
        log_probabilities = layout.by_utterance(network.logits(hidden)).log_softmax(2)
        by_frame = log_probabilities.transpose(0, 1)
        return sign * functional.ctc_loss(by_frame, targets, *lengths, blank, reduction="none")

    return loss


def waveform_gradient(network: Network, layout: Layout, loss: Loss) -> Gradient:
    samples = torch.tensor(layout.samples, device=network.device)
    is_sample = prefix_mask(samples, max(layout.samples))

    def rescaled(entry: Tensor) -> Tensor:
        """Only its direction is used, so each utterance's gradient can go where 16 bits hold it."""
        parts = [unit_rows(part.flatten(1)).view_as(part) for part in layout.split(entry)]
        return ENTRY_NORM * join(parts)

    @torch.enable_grad()
    def gradient(waves: Tensor) -> Tensor:
        waves = waves.detach().requires_grad_()
        hidden = network.last_hidden_state(waves, layout).float()
        hidden.register_hook(rescaled)
        (found,) = torch.autograd.grad(loss(hidden).sum(), waves)
        return found.where(is_sample, 0)

    return gradient
