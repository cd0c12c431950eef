import pytest

from tests.helpers import save_tiny_model


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    save_tiny_model(folder)
    return folder


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param


@pytest.fixture(params=[False, True], ids=["packed", "padded"])
def either_layout(request, monkeypatch):
    """A GPU pads similar utterances and has its own convolution. Take that path on a CPU too."""
    from grids_core.encoders import layout, positions

    if request.param:
        monkeypatch.setattr(positions, "BANDED_ON", ("cpu", "cuda"))
        runs = layout._similar_runs
        monkeypatch.setattr(layout, "_similar_runs", lambda samples, _: runs(samples, False))
