"""`regraft apply`, and `--delta` on the other commands."""

import contextlib
import filecmp
import json
import signal
import subprocess
from pathlib import Path

import pytest

import delta_files
import programs
import regraft
from regraft import _json
from retraining import Shop, assert_scores, every_row, rounds, shop_request


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flags(steps):
    return [word for step in steps for word in ("--delta", step.delta)]


def run(*arguments, status=0):
    return programs.command("run", *arguments, stdin=_json.lines([every_row()]), status=status)


def test_deltas_are_taken_in_order(shop, steps):
    programs.assert_serves(shop, steps[2].eager, [every_row()], *flags(steps))
    refusal = run(shop, *flags(steps[::2]), status=1)
    assert str(steps[2].delta) in refusal and "sequence" in refusal


def test_inspect_shows_the_revision(shop, steps):
    identity = delta_files.metadata(steps[0].delta)["base"]
    request = steps[0].request
    changed = len(request["user"].unique()) + len(request["seen"].unique())
    dense = sum(weight.nbytes for weight in Shop().top.parameters())
    assert programs.inspect(shop, *flags(steps[:1]))["revision"] == {
        "identity": identity,
        "sequence": 1,
        "overlay_rows": changed,
        "overlay_bytes": changed * (16 * 4 + 64) + dense,
    }
    assert identity in programs.command("inspect", shop)


def test_verify_says_that_the_answers_are_outdated(shop, steps):
    assert "outdated" in programs.command("verify", shop, *flags(steps))


def test_compare_gives_deltas_to_the_candidate_alone(shop, steps):
    options = ["--input", "-", "--json", *flags(steps)]
    found = programs.command("compare", shop, shop, *options, stdin=_json.lines([every_row()]))
    old, new = (programs.eager(model, every_row()) for model in (Shop(), steps[2].eager))
    largest = json.loads(found)["outputs"][0]["largest_difference"]
    assert largest == pytest.approx((new - old).abs().max().item(), abs=1e-5)


def test_convert_folds_and_quantizes(shop, steps):
    programs.command("convert", shop, "small.regraft", "--quantize", "fp16", *flags(steps[:2]))
    fresh = regraft.load("small.regraft").with_delta(steps[2].delta)
    assert_scores(fresh, steps[2].eager, every_row(), 2e-3)


def test_the_bound(shop, steps):
    assert "--max-overlay" in run(shop, *flags(steps), "--max-overlay", "1KiB", status=1)
    arguments = ["apply", shop, "out.regraft", *flags(steps), "--max-overlay"]
    assert "--max-overlay" in programs.command(*arguments, "1KiB", status=1)
    assert not Path("out.regraft").exists()


@pytest.mark.parametrize("quantize", [None, "int4"])
def test_apply_scores_as_the_overlay_did_and_continues_the_chain(quantize, shop, steps):
    source = shop
    if quantize:
        source = "small.regraft"
        regraft.load(shop).save(source, quantize=quantize)
    programs.command("apply", source, "out.regraft", *flags(steps[:2]))
    assert run("out.regraft") == run(source, *flags(steps[:2]))
    programs.command("apply", "out.regraft", "out.regraft", *flags(steps[2:]))
    assert run("out.regraft") == run(source, *flags(steps))
    identity = delta_files.metadata(steps[0].delta)["base"]
    assert regraft.load("out.regraft").revision == regraft.Revision(identity, 3, 0, 0)
    assert "outdated" in programs.command("verify", "out.regraft")
    if not quantize:
        assert_scores(regraft.load("out.regraft"), steps[2].eager, every_row())


def test_apply_changes_nothing_if_it_fails(shop, steps):
    regraft.load(shop).save("model.regraft")
    before = Path("model.regraft").read_bytes()
    arguments = ["apply", "model.regraft", "model.regraft"]
    assert "sequence" in programs.command(*arguments, *flags(steps[::2]), status=1)
    assert "--delta" in programs.command(*arguments, status=2)
    assert Path("model.regraft").read_bytes() == before
    assert [file.name for file in Path().iterdir()] == ["model.regraft"]


def is_writing(process):
    """Whether it has written a megabyte, which nothing but the new file is."""
    with contextlib.suppress(OSError):
        counts = dict(
            line.split(":") for line in Path(f"/proc/{process.pid}/io").read_text().splitlines()
        )
        return int(counts["wchar"]) > 1 << 20
    return False


def test_a_kill_in_the_middle_of_apply_loses_nothing():
    model = Shop(rows=400_000)
    programs.export("stock", model, every_row(), Path("model.pt2"))
    regraft.load("model.pt2").save("old.regraft")
    (step,) = rounds(model, shop_request, Path("model.pt2"), Path(), ["touched"])
    arguments = ["apply", "model.regraft", "model.regraft", "--delta", step.delta]
    for _ in range(20):  # The kill may come too late.
        Path("model.regraft").write_bytes(Path("old.regraft").read_bytes())
        with subprocess.Popen([programs.BIN / "tools/regraft", *arguments]) as process:
            while process.poll() is None and not is_writing(process):
                pass
            process.kill()
        if regraft.load("model.regraft").revision.sequence == 0:
            break
    assert process.returncode == -signal.SIGKILL
    assert filecmp.cmp("model.regraft", "old.regraft", shallow=False)
    programs.command(*arguments)
    assert_scores(regraft.load("model.regraft"), step.eager, every_row())
