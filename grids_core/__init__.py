"""GRIDS: how noise and attacks deform the hidden layers of speech models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grids_core.attacks.recogniser import pgd
    from grids_core.audio import read_audio
    from grids_core.encoders.encoder import Encoded, Encoder, load_encoder
    from grids_core.errors import GridsError
    from grids_core.geometry.lid import local_lid, stable_lid
    from grids_core.monitor.monitor import Monitor
    from grids_core.monitor.result import Scanned
    from grids_core.signatures.stored import Signature, Signatures

__all__ = [
    "Encoded",
    "Encoder",
    "GridsError",
    "Monitor",
    "Scanned",
    "Signature",
    "Signatures",
    "load_encoder",
    "local_lid",
    "pgd",
    "read_audio",
    "stable_lid",
]

# Loaded on first use, so that the Snakefile and the command line start without torch.
_HOMES = {
    "Encoded": "encoders.encoder",
    "Encoder": "encoders.encoder",
    "GridsError": "errors",
    "Monitor": "monitor.monitor",
    "Scanned": "monitor.result",
    "Signature": "signatures.stored",
    "Signatures": "signatures.stored",
    "load_encoder": "encoders.encoder",
    "local_lid": "geometry.lid",
    "pgd": "attacks.recogniser",
    "read_audio": "audio",
    "stable_lid": "geometry.lid",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
