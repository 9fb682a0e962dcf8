import contextlib
import fcntl
import itertools
import sys
from pathlib import Path

import pytest

from known_answers import Model, fixture
from model_folder import ModelFolder
from servers import execute, running
from stores import running_store
from training import Training
from triton_clients import Grpc, Http

EXPORTED = ["plain", "history", "scaled", "squeezed", "odd_names"]
COMMITTED = ["dlrm_ir", "nested_io_ir", "weighted_ir", "variable_stride_ir", "int32_ids_ir"]


@pytest.fixture(scope="session")
def exported(tmp_path_factory, worker_id):
    """The models of served_models.py by name. The first process to ask exports them."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "exported"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            staged = tmp_path_factory.mktemp("staged")
            execute(sys.executable, Path(__file__).with_name("served_models.py"), staged)
            staged.rename(folder)
    return {path.name: Model(path) for path in folder.iterdir()}


@pytest.fixture(scope="session")
def rankers(exported):
    """Three that answer the same requests differently."""
    return [exported[f"small_{number}"] for number in range(3)]


@pytest.fixture(scope="session")
def rows(exported):
    """A training that changes only rows."""
    return Training(exported, "rows")


@pytest.fixture(scope="session")
def mixed(exported):
    """A training from the same export, whose odd steps change the dense weights too."""
    return Training(exported, "mixed")


@pytest.fixture(scope="session")
def models(exported, rankers):
    """What `server` serves, each as version 3."""
    chosen = {name: exported[name] for name in EXPORTED} | {"ranker": rankers[0]}
    return chosen | {name: fixture(name) for name in COMMITTED}


@pytest.fixture(scope="session")
def server(tmp_path_factory, models):
    """For tests that change nothing, and count nothing."""
    scratch = tmp_path_factory.mktemp("server")
    folder = ModelFolder(scratch)
    for name, model in models.items():
        folder.add(name, 3, model)
    with running(scratch / "log", "--models", folder.path) as server:
        yield server


@pytest.fixture
def folder(tmp_path):
    return ModelFolder(tmp_path)


@pytest.fixture
def store(tmp_path):
    with running_store(tmp_path) as store:
        yield store


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(tmp_path, folder, cleanup):
    """Starts a server of the test's own, by default on `folder`."""
    logs = (tmp_path / f"log_{number}" for number in itertools.count())

    def start(*options, models=folder.path, ready=True):
        return cleanup.enter_context(running(next(logs), "--models", models, *options, ready=ready))

    return start


@pytest.fixture
def http(cleanup):
    """Connects to a server."""
    return lambda server, **options: cleanup.enter_context(
        contextlib.closing(Http(server, **options))
    )


@pytest.fixture
def grpc(cleanup):
    """Connects to a server."""
    return lambda server: cleanup.enter_context(contextlib.closing(Grpc(server)))


@pytest.fixture(params=["http", "grpc"])
def connect(request):
    """Connects to a server, by each protocol in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["binary", "json", "grpc"])
def client(request, server, http, grpc):
    """A client of `server`, for each form of tensors in turn."""
    if request.param == "grpc":
        return grpc(server)
    return http(server, binary=request.param == "binary")
