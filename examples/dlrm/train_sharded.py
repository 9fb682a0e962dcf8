"""Trains on two local ranks and exports their checkpoint. Usage: python train_sharded.py FOLDER"""

import os
import sys
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.optim import _apply_optimizer_in_backward
from torchrec.distributed import DistributedModelParallel
from torchrec.distributed.sharding_plan import (
    column_wise,
    construct_module_sharding_plan,
    data_parallel,
    table_wise,
)
from torchrec.distributed.types import ShardingPlan

import regraft
from train import ClickModel, Impressions, impressions, train

RANKS = 2


def example() -> Impressions:
    torch.manual_seed(0)
    return impressions(16)


def train_one_rank(rank: int, rendezvous: str, checkpoint: Path) -> None:
    dist.init_process_group("gloo", init_method=rendezvous, rank=rank, world_size=RANKS)
    torch.manual_seed(1 + rank)
    model = ClickModel(torch.device("meta"))
    lookup = model.sparse_arch.embedding_bag_collection
    _apply_optimizer_in_backward(torch.optim.SGD, lookup.parameters(), {"lr": 1.0})
    placement = {
        "user_table": table_wise(rank=1),
        "item_table": column_wise(ranks=[0, 1]),
        "tags_table": data_parallel(),
    }
    plan = construct_module_sharding_plan(lookup, placement, local_size=RANKS, device_type="cpu")
    sharded = DistributedModelParallel(
        model,
        device=torch.device("cpu"),
        plan=ShardingPlan({"sparse_arch.embedding_bag_collection": plan}),
    )
    train(sharded, (impressions(256) for _ in range(50)))
    dcp.save(sharded.state_dict(), checkpoint_id=checkpoint)

    with torch.no_grad():
        scores = sharded.eval()(*example())
    if rank == 0:
        print(*scores.tolist(), sep="\n", flush=True)
    dist.destroy_process_group()


def export_checkpoint(checkpoint: Path, path: Path) -> None:
    """Needs no process group: the shards are read into whole tables."""
    model = ClickModel()
    state = model.state_dict()
    dcp.load(state, checkpoint_id=checkpoint, no_dist=True)
    model.load_state_dict(state)
    regraft.export(model, example(), path)


def main(folder: Path) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as scratch:
        arguments = f"file://{scratch}/rendezvous", folder / "checkpoint"
        torch.multiprocessing.spawn(train_one_rank, arguments, nprocs=RANKS)
    export_checkpoint(folder / "checkpoint", folder / "model.pt2")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
