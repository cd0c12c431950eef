"""Splitting utterances into shards whose members barely change when the corpus does."""

from collections.abc import Sequence

from grids_core.manifest import Utterance
from grids_core.seeds import digest


def shard(utterances: Sequence[Utterance], max_seconds: float) -> dict[str, list[Utterance]]:
    """A shard is named by the first bits of its members' hashed ids, and halves when too full.

    The first halvings come early, so that a small study has several shards too.
    """
    shards = {}
    pending = [("", [(f"{int(digest(each.id), 16):064b}", each) for each in utterances])]
    while pending:
        prefix, members = pending.pop()
        capacity = min(max_seconds, 30 * 8 ** len(prefix))
        if len(members) > 1 and sum(each.seconds for _, each in members) > capacity:
            for half in (f"{prefix}1", f"{prefix}0"):
                pending.append((half, [pair for pair in members if pair[0].startswith(half)]))
        elif members:
            shards[f"s{prefix}"] = [each for _, each in members]
    return shards
