"""Makes small requests from an example, by shrinking one of its free sizes at a time."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import fx
from torch.utils import _pytree as pytree

from regraft import _families, _requests
from regraft._containers import has_variable_stride, is_jagged, is_kjt
from regraft._requests import Request
from regraft._sizes import FreeSize
from regraft._symbols import Symbols

# Sizes that must agree, such as a batch size in each input. The first speaks for all.
Group = list[FreeSize]


class Shrinker:
    """`example` was traced, and `sizes` are those of its tensors that are still free."""

    def __init__(self, symbols: Symbols, example: Request, sizes: Sequence[FreeSize]) -> None:
        self._symbols = symbols
        self._example = example
        self._sizes = sizes
        tensors = filter(torch.is_tensor, _requests.parts(example).values())
        vectors = {id(t): symbols.input(t) for t in tensors if t.dim() == 1}
        # The tensors that may be ids, offsets or lengths that an operator trusts, by their id, and
        # those of them that are not known to be ids.
        self._trusted = {key for key, source in vectors.items() if _is_trusted(source)}
        self._bounds = {key for key in self._trusted if _is_trusted(vectors[key], as_ids=False)}

    def groups(self) -> list[Group]:
        """Those of the batch come last."""
        tied = [self._symbols.of(size).free_symbols for size in self._sizes]
        merged: list[set[Any]] = []
        for symbols in (*tied, *(guard.free_symbols for guard in self._symbols.equalities)):
            joined = symbols.union(*(other for other in merged if other & symbols))
            merged = [other for other in merged if not other & symbols] + [joined]
        groups = (
            [size for size, own in zip(self._sizes, tied, strict=True) if own & symbols]
            for symbols in merged
        )
        ordered = (
            sorted(group, key=lambda s: (not s.is_batch, _count(s))) for group in groups if group
        )
        return sorted(ordered, key=lambda group: group[0].is_batch)

    def shrunk(self, group: Group, count: int) -> Request | None:
        """With `count` samples, ids or steps. None if no such request fits the trace."""
        whole = _count(group[0])
        # The batch is only a guess where all inputs are tensors, and a vector may be a history.
        may_be_empty = not group[0].is_batch or all(
            torch.is_tensor(part) and part.dim() == 1 for part, _ in self._owners(group)
        )
        if count >= whole or not (count or may_be_empty):
            return None
        mask = self._fullest(group, count)
        # Tied sizes differ by a constant, as offsets do, or by a factor.
        for targets in (
            [_count(size) - whole + count for size in group],
            [_count(size) * count // whole for size in group],
        ):
            request = self._cut(group, targets, mask)
            if request is not None and self._symbols.fit(request):
                return request
        return None

    def _fullest(self, group: Group, count: int) -> torch.Tensor:
        """A mask of the samples with the fewest empty bags, which tell the most."""
        whole = _count(group[0])
        filled = torch.zeros(whole)
        for part, size in self._owners(group):
            if is_jagged(part) and size.tensor is part.lengths() and _count(size) == whole:
                filled += (part.lengths() > 0).view(-1, whole).sum(0)
        best = filled.argsort(descending=True, stable=True)[:count]
        return torch.zeros(whole, dtype=torch.bool).index_fill(0, best, True)

    def _owners(self, group: Group) -> Iterator[tuple[Any, FreeSize]]:
        for part, size in itertools.product(_requests.parts(self._example).values(), group):
            fields = vars(part).values() if is_jagged(part) else [part]
            inverse = part.inverse_indices_or_none() if is_kjt(part) else None
            if any(size.tensor is field for field in (*fields, *(inverse or ()))):
                yield part, size

    def _cut(self, group: Group, targets: list[int], mask: torch.Tensor) -> Request | None:
        target_of = {id(size): target for size, target in zip(group, targets, strict=True)}
        cut: dict[int, Any] = {}
        for part, size in self._owners(group):
            target, now = target_of[id(size)], cut.get(id(part), part)
            kept = mask if len(mask) == _count(size) else torch.arange(_count(size)) < target
            if torch.is_tensor(part):
                may_be_bounds = id(part) in self._bounds
                may_be_offsets = may_be_bounds and bool(part.diff().min() >= 0)
                if target < may_be_bounds + may_be_offsets:  # There would be no bag.
                    return None
                cut[id(part)] = now.index_select(size.dim, kept.nonzero()[:, 0])
            elif size.tensor is part.values():
                cut[id(part)] = _first_ids(now, target)
            elif size.tensor is part.weights_or_none():
                continue
            elif size.tensor is not part.lengths():
                cut[id(part)] = _requests.first(now, target)
            elif has_variable_stride(part):
                return None
            else:
                cut[id(part)] = _requests.keep_samples(now, kept)

        def replace(part: Any) -> Any:
            # What was cut may be ids. Offsets or lengths of zero fit any number of those.
            is_unsafe = id(part) in self._trusted and not self._trusted.isdisjoint(cut)
            return cut.get(id(part), torch.zeros_like(part) if is_unsafe else part)

        return _requests.copy(_requests.map_parts(replace, self._example))


def _count(size: FreeSize) -> int:
    return size.tensor.size(size.dim) // size.step


def _is_trusted(source: fx.Node, as_ids: bool = True) -> bool:
    """Whether integers flow from `source` to an operator that trusts them, or into a subgraph."""
    pending, seen = [source], {source}
    while pending:
        node = pending.pop()
        values = pytree.tree_leaves(node.meta.get("val"))
        if all(torch.is_tensor(value) and value.is_floating_point() for value in values):
            continue
        for user in node.users.keys() - seen:
            if not as_ids and _families.takes_as_ids(user, node):
                continue
            holds_graph = isinstance(user.target, torch._ops.HigherOrderOperator)
            if holds_graph or _families.trusts_offsets(user.target):
                return True
            if user.target is not _families.SIZE:
                seen.add(user)
                pending.append(user)
    return False


def _first_ids(jagged: Any, count: int) -> Any:
    ends = jagged.lengths().cumsum(0, dtype=jagged.lengths().dtype).clamp(max=max(count, 0))
    lengths = ends.diff(prepend=ends.new_zeros(1))
    return _requests.with_bags(jagged, torch.arange(int(lengths.sum())), lengths)
