"""GRIDS: how noise and attacks deform the hidden layers of speech models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grids_core.attacks.recogniser import pgd
    from grids_core.audio import read_audio
    from grids_core.encoders.encoder import Encoded, Encoder, load_encoder
    from grids_core.errors import GridsError
    from grids_core.geometry.lid import local_lid

__all__ = ["Encoded", "Encoder", "GridsError", "load_encoder", "local_lid", "pgd", "read_audio"]

# Loaded on first use, so that the Snakefile and the command line start without torch.
_HOMES = {
    "Encoded": "encoders.encoder",
    "Encoder": "encoders.encoder",
    "GridsError": "errors",
    "load_encoder": "encoders.encoder",
    "local_lid": "geometry.lid",
    "pgd": "attacks.recogniser",
    "read_audio": "audio",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
