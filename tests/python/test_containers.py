"""The C++ containers' operations against TorchRec's, on seeded random data."""

import random

import torch
from torchrec import JaggedTensor, KeyedJaggedTensor, KeyedTensor

import programs
from sampler import Sampler

SEEDS = range(200)


def random_kjt(rng, prefix, batch, weighted, variable):
    draw = Sampler(batch, rng.getrandbits(32), most_ids=0 if rng.random() < 0.1 else None)
    keys = [f"{prefix}{index}" for index in range(rng.randint(2, 5))]
    # With variable stride the first two differ, and the first is the largest: TorchRec takes that
    # for the batch size, and from a dict of equal strides it would make a fixed one.
    strides = [batch + 1] + [rng.randint(1, batch) for _ in keys[1:]]
    values, lengths = draw.bags(sum(strides) if variable else batch * len(keys), 1000)
    return KeyedJaggedTensor(
        keys,
        values + 2**60,
        draw.floats(len(values)) if weighted else None,
        lengths,
        stride_per_key_per_rank=[[stride] for stride in strides] if variable else None,
    )


def jagged_case(seed):
    rng = random.Random(seed)
    form = rng.randint(1, 6), rng.random() < 0.5, rng.random() < 0.3
    kjt, other = random_kjt(rng, "a", *form), random_kjt(rng, "b", *form)
    count = len(kjt.keys())
    order = rng.choices(range(count), k=rng.randint(1, count + 2))
    cut = rng.randint(1, count - 1)
    counts = rng.choice([[count], [cut, count - cut], [1] * count])
    key, length = rng.choice(kjt.keys()), rng.randint(1, 6)
    one = kjt[key]
    rebuilt = JaggedTensor.from_dense(one.to_dense(), one.to_dense_weights())
    rebuilt._lengths = rebuilt.lengths().long()  # Where Regraft chooses a dtype, it is int64.
    question = {"kjt": kjt, "other": other, "order": order, "counts": counts}
    return question | {"key": key, "length": length}, {
        "offsets": kjt.offsets().long(),
        "length_per_key": kjt.length_per_key(),
        "offset_per_key": kjt.offset_per_key(),
        "permute": kjt.permute(order),
        "split": kjt.split(counts),
        "concat": KeyedJaggedTensor.concat([kjt, other]),
        "to_dict": kjt.to_dict(),
        "from_dict": KeyedJaggedTensor.from_jt_dict(kjt.to_dict()),
        "one_key": one,
        "to_dense": one.to_dense(),
        "from_dense": rebuilt,
        "padded": one.to_padded_dense(length, -1),
        "padded_to_longest": one.to_padded_dense(),
        "padded_weights": one.to_padded_dense_weights(length, 0.5),
    }


def keyed_case(seed):
    rng = random.Random(seed)
    draw = Sampler(rng.randint(1, 5), seed)
    parts = []
    for prefix in "abc"[: rng.randint(1, 3)]:
        keys = [f"{prefix}{index}" for index in range(rng.randint(1, 4))]
        parts.append({"keys": keys, "tensors": [draw.dense(rng.randint(1, 9)) for _ in keys]})
    keyed = [KeyedTensor.from_tensor_list(**part) for part in parts]
    names = [key for part in parts for key in part["keys"]]
    groups = [rng.choices(names, k=rng.randint(1, 5)) for _ in range(rng.randint(1, 3))]
    return {"keyed": parts, "groups": groups}, {
        "from_tensors": keyed,
        "offset_per_key": keyed[0].offset_per_key(),
        "to_dict": keyed[0].to_dict(),
        "regroup": KeyedTensor.regroup(keyed, groups),
    }


def check(make_case):
    with torch.no_grad():
        questions, expected = zip(*map(make_case, SEEDS), strict=True)
    programs.assert_same(programs.probe(questions), expected)


def test_jagged_operations():
    check(jagged_case)


def test_keyed_tensor_operations():
    check(keyed_case)
