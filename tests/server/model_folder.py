"""Fills a server's folder of models. Each change appears whole, by a rename."""

import json
import shutil
from pathlib import Path
from typing import Any

from known_answers import Model, fixture
from servers import Server


class ModelFolder:
    def __init__(self, scratch: Path) -> None:
        self.path = scratch / "models"
        self.path.mkdir()
        self._staged = scratch / "staged"

    def add(self, name: str, version: int | str, model: Model, **config: Any) -> Path:
        """Adds a version with the model's weights, and returns the path of its archive."""
        files = [model.file, *model.folder.glob("*.safetensors")]
        if config:
            self.configure(name, config)
        return self.write(name, version, {file.name: file.read_bytes() for file in files})

    def write(self, name: str, version: int | str, files: dict[str, bytes]) -> Path:
        """Adds a version with these files, and returns the path of the first."""
        self._staged.mkdir()
        for file, content in files.items():
            (self._staged / file).write_bytes(content)
        (self.path / name).mkdir(exist_ok=True)
        return self._staged.rename(self.path / name / str(version)) / next(iter(files))

    def add_delta(self, name: str, file: int | str, content: bytes, version: int = 1) -> Path:
        """Adds or replaces a delta, whose file is given without its extension."""
        path = self.path / name / str(version) / "deltas" / f"{file}.safetensors"
        path.parent.mkdir(exist_ok=True)
        self.replace(path, content)
        return path

    def replace(self, file: Path, content: bytes) -> None:
        self._staged.write_bytes(content)
        self._staged.rename(file)

    def configure(self, name: str, config: dict[str, Any] | bytes) -> None:
        (self.path / name).mkdir(exist_ok=True)
        content = config if isinstance(config, bytes) else json.dumps(config).encode()
        self.replace(self.path / name / "config.json", content)

    def remove(self, folder: str) -> None:
        shutil.rmtree((self.path / folder).rename(self._staged))


def wait_for_a_reading(folder: ModelFolder, server: Server) -> None:
    """Until the server has read its folder twice more, as a new model that sorts last shows."""
    name = f"~marker_{len(server.events())}"
    folder.add(name, 1, fixture("dlrm_ir"))
    server.wait_for("loaded", model=name)


def damaged(file: Path) -> bytes:
    """The file with one bit changed in its middle, which in a ranker is a row of a table."""
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    return bytes(content)
