"""The version and the labels of `regraft.export`."""

import types

import pytest
import torch
from torch import nn

import programs
import regraft
from archives import described

EXAMPLE = (torch.ones(3, 2),)
AWKWARD = {'a "name"': "two\nlines\t\\", "équipe": "广告 🛒", "nul": "\0", "empty": ""}
FULL = {"version": "é" * 32_767, "labels": {"a": "b"}}  # Of 65,536 bytes.


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ({"version": "v1", "labels": AWKWARD}, {"version": "v1", "labels": AWKWARD}),
        ({"version": 0}, {"version": "0"}),
        ({"version": ""}, {"version": ""}),
        ({"labels": types.MappingProxyType({"a": "b"})}, {"labels": {"a": "b"}}),
        ({"labels": {}}, {"labels": {}}),
        (FULL, FULL),
    ],
)
def test_the_archive_has_what_was_given(given, written, path):
    regraft.export(nn.Linear(2, 1), EXAMPLE, path, **given)
    assert described(path, "labels") == written


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ({"version": 'v"1"\né', "labels": AWKWARD}, ('v"1"\né', AWKWARD)),
        ({"version": 7}, ("7", {})),
        ({"labels": {"a": "b"}}, (None, {"a": "b"})),
        ({}, (None, {})),
        (FULL, tuple(FULL.values())),
    ],
)
def test_inspect_and_python_show_them_before_and_after_converting(given, shown, path):
    converted = path.with_suffix(".regraft")
    regraft.export(nn.Linear(2, 1), EXAMPLE, path, **given)
    programs.command("convert", path, converted)
    for summary in map(programs.inspect, (path, converted)):
        assert (summary["version"], summary["labels"]) == shown
    for served in map(regraft.load, (path, converted)):
        assert (served.version, served.labels) == shown


def test_there_is_no_file_without_either(path):
    regraft.export(nn.Linear(2, 1), EXAMPLE, path)
    with pytest.raises(KeyError, match="regraft_labels"):
        described(path, "labels")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"version": 1.5}, "`version` is a float; give a str or an int"),
        ({"version": True}, "`version` is a bool"),
        ({"version": b"1"}, "`version` is a bytes"),
        ({"version": 10**70_000}, "too many digits"),
        ({"version": "a\ud800"}, "`version` has a lone surrogate at index 1"),
        ({"labels": [("a", "b")]}, "`labels` is a list; give a dict"),
        ({"labels": {"": "b"}}, "name is ''; give a str that is not empty"),
        ({"labels": {1: "b"}}, "name is 1;"),
        ({"labels": {"a": 1}}, "the label 'a' is a int; give a str"),
        ({"labels": {"\udc80": "b"}}, "a label's name has a lone surrogate"),
        ({"labels": {"a": "\udc80"}}, "the label 'a' has a lone surrogate"),
        (FULL | {"labels": {"a": "bc"}}, "65,537 bytes of UTF-8, and may have 65,536"),
    ],
)
def test_refusals_come_before_the_model_runs(given, message, path):
    model = programs.net(lambda self, x: pytest.fail("the model ran"))
    with pytest.raises(regraft.ExportError, match=message):
        regraft.export(model, EXAMPLE, path, **given)
    assert not list(path.parent.iterdir())
