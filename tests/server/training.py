"""A ranker that trains on after its export, with a delta and eager's answers for each step."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from known_answers import Model, Tensors, assert_close
from servers import Server, eventually
from triton_clients import Client

ROW_BYTES = 64


class Training:
    """Step 0 is the export. Each later one changes every row that the requests read."""

    def __init__(self, exported: dict[str, Model], name: str) -> None:
        self.export = exported["untrained"]
        self.requests = [case.inputs for case in self.export.cases]
        self.steps = [self.export]
        while model := exported.get(f"{name}_{len(self.steps)}"):
            self.steps.append(model)

    def file(self, step: int) -> Path:
        return self.steps[step].folder / "delta.safetensors"

    def delta(self, step: int) -> bytes:
        return self.file(step).read_bytes()

    def options(self, *steps: int) -> list[object]:
        """These steps' deltas, for the command line."""
        return [word for step in steps for word in ("--delta", self.file(step))]

    def changed_rows(self, *steps: int) -> int:
        """How many distinct rows these steps change."""
        tensors = [item for step in steps for item in load_file(self.file(step)).items()]
        return len({(name, int(i)) for name, ids in tensors if name.endswith(".ids") for i in ids})

    def overlay_bytes(self, *steps: int) -> int:
        """The size of these steps' rows in an overlay."""
        return self.changed_rows(*steps) * (ROW_BYTES + 64)

    def step_that_gives(self, case: int, outputs: Tensors) -> int:
        """Fails unless exactly one step has this answer to the request."""
        answers = [model.cases[case].outputs["result"] for model in self.steps]
        steps = [n for n, x in enumerate(answers) if np.allclose(outputs["result"], x, 1e-5, 1e-5)]
        assert len(steps) == 1, f"the steps {steps} give {outputs}, of {answers}"
        return steps[0]

    def assert_served(self, client: Client, model: str, step: int, version: int = 1) -> None:
        for inputs, expected in self.steps[step].cases:
            answer = client.infer(model, inputs)
            assert answer.version == str(version)
            assert_close(answer.outputs, expected)


def wait_for_step(server: Server, model: str, step: int, version: int = 1) -> None:
    def sequences() -> list[float]:
        return [
            s.value for s in server.samples("delta_sequence", model=model, version=str(version))
        ]

    eventually(lambda: sequences() == [step], f"step {step} of {model}")
