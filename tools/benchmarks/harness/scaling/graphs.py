"""Large graphs, each of a shape that a careless pass would take quadratic time over."""

import json
from pathlib import Path

import torch

from .sketch import Json, Sketch, Traced, signature, spec

_WIDTH = 4

# Each function writes a model, and gives the argument and the answer of one request.
Example = tuple[Json, torch.Tensor]


def layers(path: Path, nodes: int, no_grad: bool = False) -> Example:
    """Linear layers and ReLUs, one after another."""
    sketch = Sketch()
    first = last = sketch.input(_numbers(1, _WIDTH), "s0")
    for index in range(nodes // 2):
        last = _layer(sketch, index, last)
    sketch.save(path, spec(), last, no_grad)
    return first.example.tolist(), last.example


def towers(path: Path, nodes: int) -> Example:
    """Layers that all read one value and all go into one `cat`."""
    sketch = Sketch()
    shared = sketch.input(_numbers(1, _WIDTH), "s0")
    tops = [_layer(sketch, index, shared) for index in range(nodes // 2)]
    joined = sketch.call("cat", "join,Join", tensors=tops, dim=1)
    sketch.save(path, spec(), joined)
    return shared.example.tolist(), joined.example


def inputs(path: Path, count: int) -> Example:
    """A dict of tensors, each with a guard on its size. The request lists them backwards."""
    sketch = Sketch()
    values = {f"f{i}": sketch.input(_numbers(1, _WIDTH), f"s{i}") for i in range(count)}
    sketch.guards = [f"L['x']['{key}'].size()[0] == L['x']['f0'].size()[0]" for key in values]
    joined = sketch.call("cat", "join,Join", tensors=list(values.values()), dim=1)
    sketch.save(path, spec("builtins.dict", list(values), [spec()] * count), joined)
    return {key: values[key].example.tolist() for key in reversed(values)}, joined.example


def features(path: Path, count: int) -> Example:
    """An encapsulated EmbeddingBagCollection with a table for each feature."""
    kind, rows = "torchrec.modules.embedding_modules.EmbeddingBagCollection", 100
    keys, widths = [f"f{i}" for i in range(count)], [_WIDTH] * count
    sketch = Sketch()
    tables = [
        sketch.weight(f"sparse.embedding_bags.{key}.weight", _numbers(rows, _WIDTH)) for key in keys
    ]
    config = {
        "num_embeddings": rows,
        "embedding_dim": _WIDTH,
        "data_type": "FP32",
        "pooling": "SUM",
    }
    configs = [config | {"name": key, "feature_names": [key]} for key in keys]
    metadata = {"typename": kind, "metadata_dict": {"tables": configs, "is_weighted": False}}
    text = bytearray(json.dumps(metadata).encode())
    sketch.weight("sparse.ir_metadata", torch.frombuffer(text, dtype=torch.uint8))

    ids = sketch.input(torch.randint(rows, (count,)), "s1")
    sketch.absent_inputs(1)
    lengths = sketch.input(torch.ones(count, dtype=torch.int32), "s2")
    sketch.absent_inputs(3)
    leaves = [ids, None, lengths, None, None, None]
    columns = sketch.node(
        "torchrec.ir_emb_lookup.default",
        f"sparse,{kind}",
        {"tensors": leaves[:4], "batch_size": 1, "dims": widths},
        [table.example[row, None] for table, row in zip(tables, ids.example.tolist(), strict=True)],
    )
    pooled = sketch.call("cat", f"sparse,{kind}", tensors=columns, dim=1)

    bags = spec("torchrec.sparse.jagged_tensor.KeyedJaggedTensor", keys, [spec()] * len(leaves))
    result = spec("KeyedTensor", [keys, widths], [spec()])
    sketch.preserved["sparse"] = signature(bags, result, leaves, [pooled])
    sketch.save(path, bags, pooled)
    request = {key: [[row]] for key, row in zip(keys, ids.example.tolist(), strict=True)}
    return dict(reversed(request.items())), pooled.example


def _layer(sketch: Sketch, index: int, value: Traced) -> Traced:
    # A permutation and whole numbers, so that any depth gives an exact answer.
    weight = sketch.weight(f"layers.{index}.weight", torch.eye(_WIDTH)[torch.randperm(_WIDTH)])
    bias = sketch.weight(f"layers.{index}.bias", _numbers(_WIDTH))
    module = f"layers.{index},Layer"
    product = sketch.call("linear", module, input=value, weight=weight, bias=bias)
    return sketch.call("relu", module, self=product)


def _numbers(*shape: int) -> torch.Tensor:
    return torch.randint(-4, 9, shape, dtype=torch.float32)
