"""The smallest entries of each row."""

import torch
from torch import Tensor

LARGEST_GROUP = 16


def smallest(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each row's `count` smallest scores and their columns, unordered.

    They all lie in the `count` strided groups of columns with the smallest minima. Taking minima
    is vectorised and selection is not, so selecting among groups first is several times faster.
    """
    size = min(LARGEST_GROUP, int((scores.shape[1] / count) ** 0.5))
    if size < 3:
        values, found = scores.topk(count, largest=False, sorted=False)
        return values, found
    groups = scores.shape[1] // size
    grouped = scores[:, : groups * size].unflatten(1, (size, groups))
    _, best = smallest(grouped.amin(1), count)
    members = grouped.gather(2, best[:, None].expand(-1, size, -1)).flatten(1)
    values, found = smallest(torch.cat([members, scores[:, groups * size :]], 1), count)
    in_group = found // count * groups + best.gather(1, found % count)
    return values, in_group.where(found < size * count, found + size * (groups - count))
