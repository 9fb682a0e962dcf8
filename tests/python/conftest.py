import gc

import pytest
import torch  # Before pyarrow, which would load a libstdc++ too old for conda's torch.

import regraft
from retraining import Shop, rounds, shop_request
from sampler import Sampler


def pytest_collection_finish():
    """Spares each full garbage collection a walk over all that torch and TorchRec have imported."""
    gc.freeze()


@pytest.fixture
def path(tmp_path):
    """Where to export a model, whose weights are then the same in every run."""
    torch.manual_seed(0)
    return tmp_path / "model.pt2"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "model.pt2"
    regraft.export(Shop(), shop_request(Sampler(4)), path)
    return path


@pytest.fixture(scope="module")
def steps(shop):
    return list(rounds(Shop(), shop_request, shop, shop.parent))
