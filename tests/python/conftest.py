import gc

import torch  # noqa: F401 Before pyarrow, which would load a libstdc++ too old for conda's torch.


def pytest_collection_finish():
    """Spares each full garbage collection a walk over all that torch and TorchRec have imported."""
    gc.freeze()
