"""The build back end that pip calls. It has Bazel build the wheel."""

import shutil
import subprocess
import tempfile
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[2]


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip's clone is thrown away, so its build leaves nothing behind but entries in the disk cache.
    with tempfile.TemporaryDirectory() as scratch:
        bazel = [str(_ROOT / "bazelw"), "--batch", f"--output_base={scratch}/output"]
        build = ["build", f"--symlink_prefix={scratch}/", "//python/runtime:wheel"]
        subprocess.run([*bazel, *build], cwd=_ROOT, check=True)
        (wheel,) = Path(scratch, "bin/python/runtime").glob("*.whl")
        shutil.copyfile(wheel, Path(wheel_directory, wheel.name))
    return wheel.name
