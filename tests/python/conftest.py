import gc

import pytest
import torch  # Before pyarrow, which would load a libstdc++ too old for conda's torch.


def pytest_collection_finish():
    """Spares each full garbage collection a walk over all that torch and TorchRec have imported."""
    gc.freeze()


@pytest.fixture
def path(tmp_path):
    """Where to export a model, whose weights are then the same in every run."""
    torch.manual_seed(0)
    return tmp_path / "model.pt2"
