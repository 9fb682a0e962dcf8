from collections.abc import Mapping, Sequence
from typing import Any

class Failure(Exception):
    args: tuple[str, str, int | None, str | None]  # The code, the message, a row and its column.

class Container: ...

class Keys:
    def __init__(self, names: Sequence[str], /) -> None: ...

def jagged(values: object, weights: object, lengths: object, offsets: object, /) -> Container: ...
def keyed_jagged(
    keys: Keys,
    values: object,
    weights: object,
    lengths: object,
    offsets: object,
    stride_per_key: Sequence[int] | None,
    inverse_indices: object,
    /,
) -> Container: ...
def join_features(keys: Keys, features: Sequence[Container], /) -> Container: ...
def keyed(keys: Keys, widths: Sequence[int], values: object, key_dim: int, /) -> Container: ...
def use_one_core() -> None: ...

class Settings:
    retrained: bool
    tables: str
    bad_ids: str
    device: str
    disabled_passes: Sequence[str]
    pad: bool
    max_batch: int | None
    max_ids: int | None
    max_request_memory: int | None
    store: str | None
    store_cache: int | None
    store_deadline: int | None
    shared: Sequence[str]
    dense: str
    keep_fp32: Sequence[str]

class Model:
    @staticmethod
    def load(path: bytes, weights: bytes, settings: Settings, /) -> Model: ...
    def describe(self) -> dict[str, Any]: ...
    def run(self, inputs: dict[str, Any], /) -> Any: ...
    def save(
        self, path: bytes, format: str | None, table_formats: Mapping[str, str], /
    ) -> dict[str, Any]: ...
    def check_stored_bytes(self) -> str: ...
    def replay(self, tolerance: float | None, min_overlap: float | None, /) -> float | None: ...

class Scorer:
    @staticmethod
    def create(
        model: Model, gather: Mapping[str, Sequence[str]], error_column: str, batch_size: int, /
    ) -> Scorer: ...
    def columns_read(self, schema: object, /) -> list[int]: ...
    def __arrow_c_schema__(self) -> object: ...
    def score(self, schema: object, rows: object, first_row: int, /) -> object: ...
