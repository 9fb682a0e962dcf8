"""`compare` runs from end to end on shrunken models. No test looks at how long anything took."""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).resolve().parent
REGRAFT = Path(os.environ.get("REGRAFT_BIN", HERE.parents[1] / "bazel-bin"), "tools/regraft")
BATCHES = (1, 32, 512)
SVG_TEXT = "{http://www.w3.org/2000/svg}text"

# Stands in for Regraft, and spoils the very last score that it prints.
SPOILER = """
import json, subprocess, sys
*others, last = subprocess.check_output([{regraft!r}, *sys.argv[1:]], text=True).splitlines()
answer = json.loads(last)
answer["data"][-1] += 1e-3
print(*others, json.dumps(answer), sep="\\n")
"""


def compare(
    folder: Path, regraft: Path, ranker: str, peers: list[str], section: str = "rankers"
) -> subprocess.CompletedProcess[str]:
    command = [str(HERE / "compare"), section, f"--regraft={regraft}", f"--output={folder}"]
    command += ["--scale=0.01", "--rounds=1", "--seconds=0.001", f"--ranker={ranker}"]
    command += [f"--peer={peer}" for peer in peers]
    environment = os.environ | {"REGRAFT_BENCHMARK_CACHE": str(folder / "cache")}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)


def transformer_multiply_adds() -> int:
    """For one sample, from the layers' sizes, with three tables each for the user and the item."""
    encoder_layer = 50 * (4 * 64 * 64 + 2 * 64 * 256) + 2 * 50 * 50 * 64
    target_attention = 50 * (256 * 64 + 64 * 32 + 32)
    width = 6 * 16 + 2 * 64 + 24
    experts = 4 * (width * 256 + 256 * 128)
    tasks = 2 * (width * 4 + 128 * 64 + 64)
    return 2 * encoder_layer + target_attention + experts + tasks


def test_every_contestant_and_batch_is_reported(tmp_path: Path) -> None:
    peers = ["eager", "ONNX Runtime", "OpenVINO"]
    done = compare(tmp_path, REGRAFT, "transformer", peers)
    assert done.returncode == 0, done.stderr

    records = json.loads((tmp_path / "results.json").read_text())["rankers"]["records"]
    cases = {(record["contestant"], record["batch"]): record for record in records}
    assert set(cases) == {(who, n) for who in (*peers, "Regraft", "arithmetic") for n in BATCHES}

    assert (tmp_path / "results.md").read_text() == done.stdout
    rows = [line.split(" | ") for line in done.stdout.splitlines() if line.startswith("| `")]
    speeds = []
    for batch, row in zip(BATCHES, rows[: len(BATCHES)], strict=True):
        theirs, best = min((cases[peer, batch]["p50_us"], peer) for peer in peers)
        speeds.append(theirs / cases["Regraft", batch]["p50_us"])
        assert row[:3] == ["| `transformer`", str(batch), best]
        assert row[5] == f"{speeds[-1]:.2f}x"
        assert cases["arithmetic", batch]["multiply_adds"] == batch * transformer_multiply_adds()
    assert f"the worst is {min(speeds):.2f}x" in done.stdout

    labels = [text.text or "" for text in ElementTree.parse(tmp_path / "chart.svg").iter(SVG_TEXT)]
    assert "transformer" in labels and "deepfm" not in labels
    assert sum(label.endswith((" µs", " ms")) for label in labels) == 2 * len(BATCHES)


def test_one_user_in_int8(tmp_path: Path) -> None:
    done = compare(tmp_path, REGRAFT, "din", ["ONNX Runtime"], "one-user")

    assert done.returncode == 0, done.stderr
    records = json.loads((tmp_path / "results.json").read_text())["one-user"]["records"]
    times = {each["contestant"]: each["p50_us"] for each in records if each["batch"] == 512}
    best = min(times["ONNX Runtime"], times["ONNX Runtime int8"])
    (row,) = (line for line in done.stdout.splitlines() if line.startswith("| `din` | 512"))
    assert row.endswith(f"| {best / times['Regraft int8']:.2f}x |")


def test_an_untuned_ranker_whose_history_varies(tmp_path: Path) -> None:
    done = compare(tmp_path, REGRAFT, "sasrec", ["eager"], "untuned")

    assert done.returncode == 0, done.stderr
    records = json.loads((tmp_path / "results.json").read_text())["untuned"]["records"]
    times = {(each["contestant"], each["batch"]): each["p50_us"] for each in records}
    speeds = " | ".join(f"{times['eager', n] / times['Regraft', n]:.2f}x" for n in BATCHES)
    assert f"| `sasrec` | {speeds} |" in done.stdout


def test_int8_keeps_the_auc_of_a_trained_ranker() -> None:
    command = [str(HERE / "clicks"), f"--regraft={REGRAFT}", "--steps=60", "--users=100"]
    rows = subprocess.check_output(command, text=True).splitlines()[2:]
    eager, fp32, int8 = (float(row.split(" | ")[1]) for row in rows)
    assert eager > 0.55 and abs(fp32 - eager) < 2e-5 and abs(int8 - eager) < 1e-3


def test_a_wrong_answer_leaves_no_figures(tmp_path: Path) -> None:
    spoiler = tmp_path / "spoiler"
    spoiler.write_text(f"#!{sys.executable}" + SPOILER.format(regraft=str(REGRAFT)))
    spoiler.chmod(0o755)

    done = compare(tmp_path, spoiler, "deepfm", ["eager"])

    assert done.returncode == 1
    assert "Regraft with model.pt2 is wrong on deepfm at batch 512" in done.stderr
    assert "deepfm" not in done.stdout
    assert json.loads((tmp_path / "results.json").read_text()) == {}


def test_tables_are_scored_in_both_forms(tmp_path: Path) -> None:
    command = [str(HERE / "tables"), "--scale=0.01", "--rows=3000", "--rounds=1", "--seconds=0.001"]
    environment = os.environ | {"REGRAFT_BENCHMARK_CACHE": str(tmp_path)}
    printed = subprocess.check_output(command, env=environment, text=True)
    assert "| Scalars | 3,000 |" in printed and "| Lists | 3,000 |" in printed


def test_deltas_are_timed_in_both_formats(tmp_path: Path) -> None:
    sizes = ["--table-rows=2048", "--delta-rows=50", "--deltas=2", "--rounds=1", "--turns=1"]
    environment = os.environ | {"REGRAFT_BENCHMARK_CACHE": str(tmp_path)}
    printed = subprocess.check_output([str(HERE / "deltas"), *sizes], env=environment, text=True)
    assert "| After 2 |" in printed and "| int8, resident |" in printed
