import gc


def pytest_collection_finish():
    """Spares each full garbage collection a walk over all that torch and TorchRec have imported."""
    gc.freeze()
