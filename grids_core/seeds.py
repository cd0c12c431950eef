"""Digests and random generators that depend on nothing but their arguments."""

import hashlib
import json

import numpy as np


def digest(*parts: object) -> str:
    """Sixteen hex digits for JSON-like values. The order of a dict's keys does not matter."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def wave_digest(wave: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(wave).data).hexdigest()[:16]


def generator(*parts: object) -> np.random.Generator:
    return np.random.default_rng(int(digest(*parts), 16))
