"""Regraft's versions of FBGEMM's operators, against the real ones on the CPU.

Requests on which FBGEMM would read out of bounds are in sparse/operators/operators_test.cc.
"""

import math

import pytest
import torch
from torch import nn
from torch.export import Dim
from torchrec import (
    EmbeddingBagCollection,
    EmbeddingBagConfig,
    JaggedTensor,
    KeyedJaggedTensor,
)
from torchrec.modules.hash_mc_modules import HashZchManagedCollisionModule
from torchrec.modules.mc_embedding_modules import ManagedCollisionEmbeddingBagCollection
from torchrec.modules.mc_modules import ManagedCollisionCollection

import programs
import regraft
from regraft import _json

fbgemm = torch.ops.fbgemm

FLOATS = [torch.float32, torch.float16, torch.bfloat16]
WIDTH = 3
# The first is traced. Then come empty bags, no values, and batches of one.
LENGTHS = [[2, 0, 6, 1, 4], [0, 0, 7], [1, 3, 0, 0], [0, 0], [5], [1], [0]]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(params=["plain", "decomposed"])
def export(request, tmp_path):
    """Saves a stock export in which every size is free that can be."""

    def save(model, example):
        shapes = {name: [Dim.AUTO] * tensor.dim() for name, tensor in example.items()}
        program = torch.export.export(model, (), example, dynamic_shapes=shapes)
        if request.param == "decomposed":
            program = program.run_decompositions()
        torch.export.save(program, tmp_path / "model.pt2")
        return tmp_path / "model.pt2"

    return save


@pytest.fixture
def check(export):
    """Traces the first request, and expects eager's answer to each."""

    def run(forward, requests, tolerance=0):
        model = programs.net(forward)
        programs.assert_serves(export(model, requests[0]), model, requests, tolerance=tolerance)

    return run


def longs(*integers):
    return torch.tensor(integers, dtype=torch.int64)


def offsets_of(lengths):
    return longs(0, *lengths).cumsum(0)


def rows(*sizes):
    return torch.randn(*sizes, WIDTH)


def strided(tensor):
    """The same elements, not contiguous."""
    return torch.stack([tensor, tensor], -1)[..., 0]


def test_schemas_are_the_real_ones():
    [schemas] = programs.probe([{"schemas": "regraft_fbgemm"}])
    assert "zero_collision_hash" in schemas
    for name, schema in schemas.items():
        real = str(getattr(fbgemm, name).default._schema)
        assert schema.removeprefix("regraft_") == real.replace("SymInt", "int")


def test_padding_that_the_dtype_cannot_hold(check):
    def forward(self, x, offsets):
        return [
            fbgemm.jagged_to_padded_dense((x * 9).to(dtype), [offsets], [3], padding)
            for dtype in [*FLOATS, torch.int32, torch.int64]
            for padding in [-1e9, -1e300, -math.inf, -2.7, 65519, 65520, 1e39]
            if dtype in FLOATS or padding < 2**31
        ]

    check(forward, [{"x": rows(sum(n)), "offsets": offsets_of(n)} for n in LENGTHS if sum(n)])


def test_offsets_matter_only_where_rows_are_read(check):
    def forward(self, x, offsets, y):
        return [
            fbgemm.jagged_to_padded_dense(x, [offsets], [2], 7),
            fbgemm.jagged_2d_to_dense(x, offsets, 2),
            fbgemm.jagged_1d_to_dense(x[:, 0].contiguous(), offsets, 2, -1),
            fbgemm.dense_to_jagged(y, [offsets], x.size(0))[0],
            fbgemm.jagged_dense_elementwise_add(x, [offsets], y),
            fbgemm.jagged_dense_bmm(x, offsets, y.mT @ y, 2)[0],
            fbgemm.jagged_jagged_bmm(x, x, offsets, 2),
            fbgemm.jagged_softmax(x, offsets, 2)[0][:4],
            fbgemm.batched_dense_vec_jagged_2d_mul(y[:, :, 0], x, offsets.sort()[0]),
        ]

    bounds = [[0, 2, 4, 6], [0, 2, 4, 99], [0, 2, 2**62, 2**62], [2, 4, 0, 3], [0, 2, 9, 9]]
    check(forward, [{"x": rows(6), "offsets": longs(*b), "y": rows(3, 2)} for b in bounds], 1e-5)


def test_no_values_are_all_padding(check):
    def forward(self, x, lengths):
        offsets = fbgemm.asynchronous_complete_cumsum(lengths)
        return [
            fbgemm.jagged_to_padded_dense(x, [offsets], [2], 7),
            fbgemm.pack_segments(x, lengths, 2),
            fbgemm.offsets_range(offsets[:-1], x.size(0)),
        ]

    check(forward, [{"x": rows(n), "lengths": longs(1, 2, 2)} for n in (5, 0)])


def test_permuting_reads_only_the_chosen_bags(check):
    def forward(self, picks, lengths, values):
        return fbgemm.permute_1D_sparse_data(picks, lengths, values)[:2]

    picks, values = longs(1, 0).int(), longs(5, 6, 7, 8, 9)
    check(forward, [{"picks": picks, "lengths": longs(1, 2, n), "values": values} for n in (2, 9)])


def test_sums_of_floats(check):
    def forward(self, x, bounds):
        sums = [
            getattr(fbgemm, f"asynchronous_{kind}_cumsum")(terms.to(dtype))
            for kind in ("complete", "inclusive", "exclusive")
            for terms in (x, x[:, 0])
            for dtype in FLOATS
        ]
        return sums, fbgemm.segment_sum_csr(1, bounds, x[:, :1].contiguous())

    check(forward, [{"x": rows(n), "bounds": longs(0, n // 2, n)} for n in (9, 4)], 1e-6)


def elementwise(x, offsets, y):
    return [
        fbgemm.jagged_dense_elementwise_add(x, offsets, y),
        fbgemm.jagged_dense_elementwise_add_jagged_output(x, offsets, y),
        fbgemm.jagged_dense_dense_elementwise_add_jagged_output(x, offsets, y, y * y),
        fbgemm.jagged_dense_elementwise_mul(x, offsets, y),
    ]


def test_elementwise(check):
    def forward(self, x, offsets, y):
        return [
            *(elementwise(x.to(t), [offsets], y.to(t)) for t in [*FLOATS, torch.int64]),
            elementwise(x.half(), [offsets], y),
            elementwise(strided(x), [strided(offsets.int())], strided(y)),
        ]

    requests = [
        {"x": 4 * rows(sum(n)), "offsets": offsets_of(n), "y": 4 * rows(len(n), longest)}
        for n in LENGTHS
        for longest in (4, 1, 9)
    ]
    check(forward, requests)


def test_elementwise_with_two_jagged_dimensions(check):
    def forward(self, x, outer, inner, y):
        return elementwise(x, [outer, inner], y)

    requests = [
        {"x": rows(sum(n)), "outer": offsets_of(m), "inner": offsets_of(n), "y": rows(len(m), *s)}
        for m, n in [([2, 0, 3], LENGTHS[0]), ([3], [0, 0, 7]), ([1, 1], [0, 0])]
        for s in [(2, 4), (4, 8), (1, 1)]
    ]
    check(forward, requests)


@pytest.mark.parametrize("dtypes, tolerance", [(FLOATS[:1], 1e-5), (FLOATS[1:], 0)])
def test_attention(check, dtypes, tolerance):
    def attend(x, z, offsets, y, v):
        return [
            # Not cut here, since FBGEMM leaves the rows that are cut uninitialised.
            fbgemm.jagged_softmax(x * 30, offsets, 7),
            fbgemm.jagged_softmax(x, offsets, 100),
            fbgemm.batched_dense_vec_jagged_2d_mul(v, z, offsets),
            *(fbgemm.jagged_dense_bmm(x, offsets, y, longest) for longest in (3, 100)),
            *(fbgemm.jagged_jagged_bmm(x, z, offsets, longest) for longest in (3, 100)),
        ]

    def forward(self, x, z, offsets, y, v):
        return [
            attend(form(x.to(t)), form(z.to(t)), form(offsets.to(index)), form(y.to(t)), v.to(t))
            for t in dtypes
            for form, index in [(torch.clone, torch.int64), (strided, torch.int32)]
        ]

    requests = [
        {
            "x": rows(sum(n)),
            "z": torch.randn(sum(n), 4),
            "offsets": offsets_of(n),
            "y": torch.randn(len(n), WIDTH, 2),
            "v": torch.randn(2 * len(n), 5),
        }
        for n in LENGTHS
    ]
    check(forward, requests, tolerance)


def test_products_ignore_autocast(check):
    def forward(self, x, offsets, y):
        with torch.autocast("cpu", torch.bfloat16):
            return fbgemm.jagged_dense_bmm(x, offsets, y, 9)[0]

    check(forward, [{"x": rows(6), "offsets": longs(0, 2, 6), "y": rows(2, WIDTH)}], 1e-5)


def test_selecting_bags(check):
    def forward(self, x, lengths, picks):
        ends = lengths.cumsum(0), lengths[picks].cumsum(0)
        return [
            fbgemm.jagged_index_select(x, lengths, picks),
            fbgemm.jagged_index_select(strided(x.half()), strided(lengths.int()), picks.int()),
            fbgemm.jagged_index_select_2d_forward_v2((x * 9).long(), picks, *ends),
        ]

    requests = [
        {"x": rows(sum(n)), "lengths": longs(*n), "picks": torch.randint(len(n), (count,))}
        for n in LENGTHS
        for count in (7, 1)
    ]
    # The values of a bag that is not picked need not be there.
    requests.append({"x": rows(3), "lengths": longs(1, 2, 9), "picks": longs(1, 0)})
    check(forward, requests)


def test_selecting_a_given_number_of_rows(check):
    def forward(self, x, lengths, picks):
        ends = lengths.cumsum(0), lengths[picks].cumsum(0)
        return [
            fbgemm.jagged_index_select(x, lengths, picks, 5),
            fbgemm.jagged_index_select_2d_forward_v2(x, picks, *ends, 5),
        ]

    picks = [longs(2, 1, 0), longs(0, 0, 2), longs(2, 2)]
    check(forward, [{"x": rows(5), "lengths": longs(2, 0, 3), "picks": p} for p in picks])


def test_selecting_rows_of_several_tables(check):
    heights, widths = [4, 5, 4], [2, 1, 3]

    def forward(self, tables, picks):
        n, flat = picks.size(1), picks.flatten()
        sizes = [torch.full((3,), n), longs(*heights), longs(*widths)]
        return [
            fbgemm.batch_index_select_dim0(tables, flat, [n] * 3, heights, widths),
            fbgemm.batch_index_select_dim0(
                tables.half(), flat.int(), [n] * 3, heights, widths, True
            ),
            fbgemm.batch_index_select_dim0(
                strided(tables), flat, [1, 1, 3 * n - 2], heights, widths
            ),
            fbgemm.batch_index_select_dim0_tensor(tables, flat, *sizes),
            fbgemm.batch_index_select_dim0_tensor(tables, flat, *sizes, True),
        ]

    check(
        forward, [{"tables": torch.randn(25), "picks": torch.randint(4, (3, n))} for n in (5, 2, 1)]
    )


def test_numbering_and_packing(check):
    def forward(self, x, lengths):
        return [
            fbgemm.lengths_range(lengths),
            fbgemm.lengths_range(strided(lengths.int()), [1, x.size(0)]),
            fbgemm.pack_segments(x, lengths, 3),
            fbgemm.pack_segments((x[:, 0] * 9).int(), lengths.int(), 9),
            fbgemm.pack_segments(strided(x.half())[:, None], lengths, 1),
            fbgemm.pack_segments_v2(x.bfloat16(), lengths, 3, pad_minf=True)[0],
            fbgemm.pack_segments_v2((x * 9).long(), lengths, 3)[0],
        ]

    check(forward, [{"x": rows(sum(n)), "lengths": longs(*n)} for n in LENGTHS])


def test_expanding_a_permutation(check):
    def forward(self, x, lengths, order):
        offsets = [fbgemm.asynchronous_complete_cumsum(n) for n in (lengths, lengths[order])]
        return [
            fbgemm.expand_into_jagged_permute(order.to(t), *(o.to(t) for o in offsets), x.size(0))
            for t in (torch.int32, torch.int64)
        ]

    requests = [
        {"x": rows(sum(n)), "lengths": longs(*n), "order": torch.randperm(len(n))} for n in LENGTHS
    ]
    check(forward, requests)


def test_zero_collision_hash(check):
    def forward(self, ids, identities, sizes, firsts):
        return [
            # FBGEMM traces the result as the argument itself, so each call gets a copy.
            fbgemm.zero_collision_hash(
                ids.to(id_type, copy=True), table, probes, True, readonly=True, **buckets, **options
            )[0]
            for id_type, table in [
                (torch.int64, strided(identities)),
                (torch.int64, identities.fmod(2**31 - 1).int()),
                (torch.int32, identities.int()),
            ]
            for probes in (0, 5, 1000)
            for buckets in [{}, {"local_sizes": sizes, "offsets": firsts}]
            for options in [
                {},
                {"disable_fallback": True},
                {"opt_in_prob": 50, "num_reserved_slots": 3},
            ]
        ]

    known = torch.cat(
        [longs(0, -1, -1, 2**63 - 1, -(2**63)), torch.randint(-(2**40), 2**40, (18,))]
    )
    ids = torch.cat([known, torch.arange(20)])
    requests = []
    for count in (len(ids), 1, 0):
        first = torch.randint(2, (count,)) * 9
        sizes = torch.where(first == 0, 9, 14)
        requests.append(
            {"ids": ids[:count], "identities": known[:, None], "sizes": sizes, "firsts": first}
        )
    check(forward, requests)


def hash_module(**options):
    module = HashZchManagedCollisionModule(
        **{"zch_size": 40, "total_num_buckets": 4, "is_inference": True} | options,
        device=torch.device("cpu"),
    )
    # Training needs a GPU. With ids at random, some are within reach of a probe and some are not.
    module._hash_zch_identities.data[:, 0] = torch.randperm(41)[: module.output_size()] - 1
    return module


class Remap(nn.Module):
    def __init__(self, *modules):
        super().__init__()
        self.mappers = nn.ModuleList(modules)

    def forward(self, ids):
        lengths = torch.ones_like(ids)
        results = [m({"a": JaggedTensor(ids.clone(), lengths=lengths)})["a"] for m in self.mappers]
        return [(result.values(), result.lengths()) for result in results]


def test_hash_module_in_each_configuration(export):
    model = Remap(
        hash_module(),
        hash_module(total_num_buckets=1, max_probe=3),
        hash_module(output_segments=[0, 5, 20, 22, 40]),
        hash_module(input_hash_size=61),
        hash_module(inference_dispatch_div_train_world_size=True),
        hash_module(input_hash_size=61, inference_dispatch_div_train_world_size=True),
        hash_module(opt_in_prob=30, percent_reserved_slots=25),
        hash_module(disable_fallback=True),
        hash_module(disable_fallback=True, no_bag=True),
        hash_module(track_id_freq=True),
        hash_module(write_runtime_meta_dim=2),
    )
    requests = [{"ids": ids} for ids in (torch.arange(60), longs(59, 58), longs(7), longs())]
    programs.assert_serves(export(model.eval(), requests[0]), model, requests)


def test_hash_module_with_some_of_the_buckets(export):
    options = {"zch_size": 20, "output_segments": [0, 10, 20, 30, 40], "start_bucket": 2}
    model = Remap(hash_module(**options), hash_module(**options, disable_fallback=True)).eval()
    ids = torch.arange(60)
    requests = [{"ids": ids[ids % 4 >= 2]}, {"ids": longs(3)}]
    path = export(model, requests[0])
    programs.assert_serves(path, model, requests)
    error = programs.command("run", path, stdin=_json.lines([{"ids": longs(2, 4)}]), status=1)
    assert "id 4 is in a bucket of 10 slots from slot -20" in error


def test_hash_module_in_training_is_refused(export):
    request = {"ids": torch.arange(5)}
    path = export(Remap(hash_module(is_inference=False)), request)
    error = programs.command("run", path, stdin=_json.lines([request]), status=1)
    assert "is_inference=True" in error


def test_hash_module_in_front_of_a_table(tmp_path):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            tables = [EmbeddingBagConfig(40, 4, "t", feature_names=["a", "b"])]
            self.lookup = ManagedCollisionEmbeddingBagCollection(
                EmbeddingBagCollection(tables),
                ManagedCollisionCollection({"t": hash_module()}, tables),
            )

        def forward(self, features):
            return self.lookup(features)[0].values()

    model = Model()
    requests = [
        {
            "features": KeyedJaggedTensor(
                ["a", "b"], torch.randint(60, (2 * sum(n),)), lengths=longs(*n, *n)
            )
        }
        for n in LENGTHS
    ]
    with pytest.warns(UserWarning, match="there is no native HashZch"):
        regraft.export(model, requests[0], tmp_path / "model.pt2")
    programs.assert_serves(tmp_path / "model.pt2", model, requests)
