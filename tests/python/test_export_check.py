"""`regraft.export` tries its archive in the runtime before it replaces any file."""

import pytest
import torch
from torch import nn

import programs
import regraft


def test_an_export_that_would_not_serve_changes_no_file(path):
    def forward(self, x):
        return x + (1 if torch.compiler.is_exporting() else 0)

    path.write_text("older")
    with pytest.raises(
        regraft.ExportError,
        match=r"differ from the eager model's \(floats by up to 1\).*check=False",
    ):
        regraft.export(programs.net(forward), (torch.ones(3),), path, tables=path.with_name("t"))
    assert path.read_text() == "older" and list(path.parent.iterdir()) == [path]
    regraft.export(programs.net(forward), (torch.ones(3),), path, check=False)
    assert regraft.load(path)(torch.ones(2)).tolist() == [2, 2]


def test_an_export_that_is_off_by_rounding_only_warns(path):
    model = programs.net(lambda self, x: x + 1e-3 * torch.compiler.is_exporting())
    with pytest.warns(UserWarning, match="may be rounding"):
        regraft.export(model, (torch.ones(3),), path)


def test_the_fast_path_of_an_encoder_is_named(path, request):
    def forward(self, x, padding):
        return self.encoder(x, src_key_padding_mask=padding).sum(1)

    layer = nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True)
    model = programs.net(forward, encoder=nn.TransformerEncoder(layer, 1))
    example = torch.randn(3, 4, 8), torch.arange(4) >= torch.tensor([[4], [2], [3]])
    with pytest.raises(regraft.ExportError, match="set_fastpath_enabled"):
        regraft.export(model, example, path)
    request.addfinalizer(lambda: torch.backends.mha.set_fastpath_enabled(True))
    torch.backends.mha.set_fastpath_enabled(False)
    regraft.export(model, example, path)
