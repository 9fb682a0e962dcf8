"""Scores tables of rows. This is the only part of the package that imports pyarrow."""

from importlib.util import find_spec

if not (find_spec("pyarrow") and find_spec("tqdm")):
    raise ModuleNotFoundError(
        "scoring a table needs the extra regraft[tables]; pip install pyarrow tqdm", name="pyarrow"
    )
