"""Writes a `.pt2` file node by node, for graphs that torch.export would take hours to trace."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

Json = Any

_DTYPES = {torch.uint8: 1, torch.int32: 4, torch.int64: 5, torch.float32: 7}


@dataclasses.dataclass(frozen=True)
class Traced:
    """A value of the graph, and what eager PyTorch makes it for one request."""

    name: str
    example: torch.Tensor


def spec(kind: str | None = None, context: Json = None, children: Sequence[Json] = ()) -> Json:
    """A pytree spec, which by default is a leaf."""
    return {"type": kind, "context": kind and json.dumps(context), "children_spec": children}


def signature(
    argument: Json, result: Json, inputs: Sequence[object] = (), outputs: Sequence[object] = ()
) -> Json:
    """That of a `forward` with one argument. The first two are specs, and the others leaves."""
    positional, keywords = spec("builtins.tuple", None, [argument]), spec("builtins.dict", [])
    return {
        "in_spec": json.dumps([1, spec("builtins.tuple", None, [positional, keywords])]),
        "out_spec": json.dumps([1, result]),
        "inputs": [_argument(leaf) for leaf in inputs],
        "outputs": [_argument(leaf) for leaf in outputs],
    }


class Sketch:
    """Has the fields of an export that Regraft reads, and no stack traces."""

    def __init__(self) -> None:
        self.guards: list[str] = []
        self.preserved: dict[str, Json] = {}  # Signatures, by their modules' paths.
        self._weights: dict[str, Traced] = {}
        self._inputs: list[Traced | None] = []
        self._nodes: list[Json] = []
        self._types: dict[str, Json] = {}

    def weight(self, path: str, tensor: torch.Tensor) -> Traced:
        self._weights[path] = self._define("p", tensor)
        return self._weights[path]

    def input(self, example: torch.Tensor, symbol: str) -> Traced:
        """`symbol` is its first size."""
        self._inputs.append(value := self._define("x", example, symbol))
        return value

    def absent_inputs(self, count: int) -> None:
        self._inputs += [None] * count

    def call(self, op: str, module: str, /, **arguments: Any) -> Traced:
        """Calls an operator of ATen's in `module`, such as "head.0,Linear": a path and a class."""
        result = getattr(torch.ops.aten, op)(*map(_example, arguments.values()))
        return self.node(f"aten.{op}.default", module, arguments, [result])[0]

    def node(
        self, target: str, module: str, arguments: dict[str, Any], results: Sequence[torch.Tensor]
    ) -> list[Traced]:
        """Each of the results has a row for each sample."""
        outputs = [self._define("v", result, "s0") for result in results]
        self._nodes.append(
            {
                "target": f"torch.ops.{target}",
                "inputs": [
                    {"name": key, "arg": _argument(each)} for key, each in arguments.items()
                ],
                "outputs": [_argument(output) for output in outputs],
                "metadata": {"nn_module_stack": f"L__self__,,Model;L__self__child,{module}"},
            }
        )
        return outputs

    def save(self, path: Path, argument: Json, result: Traced, no_grad: bool = False) -> None:
        """`argument` is the spec of the inputs. `no_grad` puts all nodes in one such block."""
        inputs = [*self._weights.values(), *self._inputs]
        graph: Json = {
            "inputs": [_argument(value) for value in inputs],
            "outputs": [_argument(result)],
            "nodes": self._nodes,
            "tensor_values": self._types,
        } | {f"sym_{kind}_values": {} for kind in ("int", "bool", "float")}
        input_specs: list[Json] = [
            {"parameter": {"arg": {"name": weight.name}, "parameter_name": name}}
            for name, weight in self._weights.items()
        ]
        input_specs += [{"user_input": {"arg": _argument(value)}} for value in self._inputs]
        signatures = {"": signature(argument, spec()) | {"forward_arg_names": ["x"]}}
        model = {
            "graph_module": {
                "graph": _without_gradients(graph) if no_grad else graph,
                "signature": {
                    "input_specs": input_specs,
                    "output_specs": [{"user_output": {"arg": _argument(result)}}],
                },
                "module_call_graph": [
                    {"fqn": name, "signature": each}
                    for name, each in (signatures | self.preserved).items()
                ],
            },
            "range_constraints": {},
            "guards_code": self.guards,
            "schema_version": {"major": 8},
        }
        self._write(path, model)

    def _define(self, prefix: str, example: torch.Tensor, symbol: str | None = None) -> Traced:
        sizes: list[Json] = [{"as_int": size} for size in example.shape]
        if symbol:
            sizes[0] = {"as_expr": {"expr_str": f"Symbol('{symbol}', positive=True, integer=True)"}}
        name = f"{prefix}_{len(self._types)}"
        self._types[name] = {
            "dtype": _DTYPES[example.dtype],
            "sizes": sizes,
            "strides": [{"as_int": stride} for stride in example.stride()],
            "storage_offset": {"as_int": 0},
            "device": {"type": "cpu"},
        }
        return Traced(name, example)

    def _write(self, path: Path, model: Json) -> None:
        records, config = {}, {}
        for name, weight in self._weights.items():
            records[f"data/weights/{weight.name}"] = weight.example.numpy().tobytes()
            meta = self._types[weight.name]
            config[name] = {"path_name": weight.name, "use_pickle": False, "tensor_meta": meta}
        records["data/weights/model_weights_config.json"] = json.dumps({"config": config}).encode()
        records["data/constants/model_constants_config.json"] = b'{"config": {}}'
        records["models/model.json"] = json.dumps(model).encode()
        archive = torch._C.PyTorchFileWriter(str(path))
        for name, data in records.items():
            archive.write_record(name, data, len(data))
        archive.write_end_of_file()


def _without_gradients(graph: Json) -> Json:
    operands = [{"as_bool": False}, {"as_graph": {"graph": graph}}, *graph["inputs"]]
    wrapper = {
        "target": "torch.ops.higher_order.wrap_with_set_grad_enabled",
        "inputs": [{"name": "", "arg": operand} for operand in operands],
        "outputs": graph["outputs"],
        "metadata": {},
    }
    names = [value["as_tensor"]["name"] for value in graph["inputs"] + graph["outputs"]]
    types = {name: graph["tensor_values"][name] for name in names}
    return graph | {"nodes": [wrapper], "tensor_values": types}


def _example(argument: object) -> object:
    if isinstance(argument, list):
        return [_example(item) for item in argument]
    return argument.example if isinstance(argument, Traced) else argument


def _argument(value: object) -> Json:
    match value:
        case None:
            return {"as_none": True}
        case Traced(name):
            return {"as_tensor": {"name": name}}
        case [int(), *_]:
            return {"as_ints": value}
        case [*items]:
            return {"as_optional_tensors": [_argument(item) for item in items]}
    return {"as_int": value}
