"""A loaded model."""

import dataclasses
import functools
import inspect
import os
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, get_args

from regraft._errors import MissingModelError, ModelError, RequestError, VerifyError
from regraft._runtime.options import LoadOptions, StrPath, names
from regraft._runtime.signature import Signature, read_signature

if TYPE_CHECKING:
    from regraft._runtime.native import lib

Format = Literal["fp32", "fp16", "bf16", "int8", "int4", "int2"]


@dataclasses.dataclass(frozen=True)
class SaveReport:
    file_bytes: int
    # By converted table, the 2-norm of its changes over that of its old values.
    errors: Mapping[str, float]
    not_converted: Mapping[str, str]  # By table that was to be converted, why it is not.


@dataclasses.dataclass(frozen=True)
class VerifyReport:
    checksums: str  # What was checked.
    requests: int  # How many were stored with the model, and replayed.
    largest_difference: float | None  # None if there are no stored answers that still hold.


@dataclasses.dataclass(frozen=True)
class Revision:
    """How far a model has come from its export."""

    identity: str  # The export's, which a delta names as its base.
    sequence: int  # Of the last numbered delta.
    # What deltas have added since the load, as `max_overlay` counts it.
    overlay_rows: int
    overlay_bytes: int


def load(path: StrPath, **options: Unpack[LoadOptions]) -> "Model":
    """Loads a `.pt2` archive or a `.regraft` file. It warns of whatever may change the scores.

    Unless `tables="resident"`, nothing may write to the file while the model lives; rename a new
    one over it instead.

    Raises:
        ImportError: The wheel `regraft-runtime` is not installed, or is for another torch.
        ModelError: The file is missing, damaged or unsupported, or an option does not suit it.
    """
    model = Model(path, **options)
    for warning in model.warnings:
        warnings.warn(warning, stacklevel=2)
    return model


class Model:
    """A recommender, ready to score. It is immutable, and any number of threads may call it."""

    signature: Signature
    warnings: tuple[str, ...]  # Those that `load` gives.

    def __init__(self, path: StrPath, **options: Unpack[LoadOptions]) -> None:
        """As `load`, but it does not warn."""
        from regraft._runtime import arguments, native, parameters, results

        self._runtime = native
        self._path = Path(path).absolute()
        self._options = dict(options)
        weights = options.pop("weights", None)
        self._weights = Path(weights).absolute() if weights else None
        deltas = options.pop("deltas", None) or ()
        if isinstance(deltas, str | os.PathLike):
            deltas = [deltas]
        self._deltas = [Path(delta).absolute() for delta in deltas]
        try:
            self._model = native.lib.Model.load(
                os.fsencode(self._path),
                os.fsencode(self._weights or ""),
                [os.fsencode(delta) for delta in self._deltas],
                _settings(native.lib.Settings(), options),
            )
        except native.lib.Failure as failure:
            usual = ModelError if self._path.exists() else MissingModelError
            raise native.translate(failure, usual) from None
        facts = self._model.describe()
        self.signature = read_signature(facts)
        self.warnings = tuple(map(native.with_keywords, facts["warnings"]))
        self._stored_requests: int = facts["stored_requests"]
        self._convert = arguments.Arguments(self.signature).convert
        inputs = [port.name for port in self.signature.inputs]
        try:
            self._bind = parameters.Parameters(
                inputs, facts["keyword_inputs"], facts["python_parameters"]
            ).bind
            self._build = results.result_builder(self.signature.output, facts["python_outputs"])
        except (LookupError, TypeError, ValueError) as error:
            raise ModelError(
                f"{self._path}: its Python classes are damaged ({error}); export it again"
            ) from error

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Takes what `forward` takes, and gives what it gives. It releases the GIL.

        A tensor may also be a NumPy array or nested lists, and a `KeyedJaggedTensor` a dict with
        each feature's bags. The arguments are never written to, and must not change meanwhile.

        Raises:
            RequestError: An argument is missing, has a wrong shape or holds a bad id.
            LimitError: The call needs more memory than `max_request_memory`.
        """
        try:
            return self._build(self._model.run(self._convert(self._bind(args, kwargs))))
        except self._runtime.lib.Failure as failure:
            raise self._runtime.translate(failure, RequestError) from None

    @property
    def revision(self) -> Revision:
        return Revision(*self._model.revision())

    @property
    def version(self) -> str | None:
        """As it was given to `regraft.export`."""
        return self._model.labels()[0]

    @property
    def labels(self) -> dict[str, str]:
        """As they were given to `regraft.export`."""
        return self._model.labels()[1]

    def with_delta(self, path: StrPath) -> "Model":
        """A model with the delta's rows and weights, which shares all else with this one.

        This one does not change, and may be called meanwhile. It warns of weights that it ignores.

        Raises:
            ModelError: The delta is damaged, out of order or does not suit the model.
            LimitError: The overlay would pass `max_overlay`.
        """
        delta = Path(path).absolute()
        with self._runtime.raising(ModelError if delta.exists() else MissingModelError):
            changed = self._model.with_delta(os.fsencode(delta))
        fresh = object.__new__(type(self))
        vars(fresh).update(vars(self), _model=changed, _deltas=[*self._deltas, delta])
        fresh.warnings = tuple(map(self._runtime.with_keywords, changed.describe()["warnings"]))
        for warning in fresh.warnings[len(self.warnings) :]:
            warnings.warn(warning, stacklevel=2)
        return fresh

    def score(
        self,
        rows: Any,
        *,
        keep: Sequence[str] = (),
        gather: Mapping[str, Sequence[str]] | None = None,
        error_column: str | None = None,
        batch_size: int | None = None,
        threads: int | None = None,
        progress: bool = False,
    ) -> Any:
        """Scores each row of a table as if it were a request of its own. It needs pyarrow.

        Args:
            rows: A `pyarrow.RecordBatchReader`, or whatever `pyarrow.table` takes, such as a data
                frame. A column is matched by the name of an argument, a dict's key or a feature.
            keep: Columns to copy to the result, in front of the scores.
            gather: For an input, the columns to read instead. Several lie side by side.
            error_column: Where a bad row's message goes, while the other rows are scored.
            batch_size: The most rows in one request.
            threads: How many score at once; by default, one for each core.
            progress: Whether a terminal shows a bar.

        Returns:
            A `pyarrow.Table` in the order of the rows. For a reader, a reader that scores as it is
            read.

        Raises:
            ModelError: A row's scores might depend on the rows beside it.
            RequestError: A column is missing.
            RowError: A row has a null, a number that its input cannot hold, or a bad id.
        """
        from regraft._tables.scoring import Scorer

        scorer = Scorer(self._model, keep, gather, error_column, batch_size)
        return scorer.score(rows, threads, progress)

    def save(
        self, path: StrPath, *, quantize: Format | Mapping[str, Format] | None = None
    ) -> SaveReport:
        """Writes a `.regraft` file, with any deltas folded in. It appears whole or not at all.

        Args:
            path: It may be a `.regraft` file that this model was loaded from, unless deltas would
                then be folded into its published tables.
            quantize: A format for all the embedding tables, or one for each table that it names.
        """
        target = Path(path)
        inputs = [each.resolve() for each in (self._weights, *self._deltas) if each]
        if target.suffix == ".pt2" or target.resolve() in inputs:
            raise ModelError(
                f"'{path}' is the name of an export or of `weights` or a delta; save to *.regraft"
            )
        by_table = quantize if isinstance(quantize, Mapping) else {}
        for_all = None if isinstance(quantize, Mapping) else quantize
        if not all(isinstance(each, str) for each in (for_all or "", *by_table.values())):
            raise TypeError(f"`quantize` takes {', '.join(get_args(Format))}, or a dict of those")
        with self._runtime.raising(ModelError):
            return SaveReport(**self._model.save(os.fsencode(path), for_all, dict(by_table)))

    def verify(
        self, *, tolerance: float | None = None, min_overlap: float | None = None
    ) -> VerifyReport:
        """Checks the file's checksums and any published rows, and replays the stored requests.

        Args:
            tolerance: How far a float may be off, as a share of `1 + abs(expected)`.
            min_overlap: The share of an output's integers, such as a top k, that must come back.

        Raises:
            VerifyError: Something is damaged, or an answer is too far off.
        """
        if not (tolerance or 0) >= 0 or not 0 <= (min_overlap or 0) <= 1:
            raise ValueError("tolerance must be at least 0, and min_overlap from 0 to 1")
        with self._runtime.raising(VerifyError, f"{self._path}: "):
            checksums = self._model.check_stored_bytes()
        return VerifyReport(checksums, self._stored_requests, self._replay(tolerance, min_overlap))

    def _replay(
        self, tolerance: float | None = None, min_overlap: float | None = None
    ) -> float | None:
        with self._runtime.raising(VerifyError, f"{self._path}: "):
            return self._model.replay(tolerance, min_overlap)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as for another process, loads the files that are then at this model's paths."""
        options: Any = self._options | {"weights": self._weights, "deltas": self._deltas}
        return functools.partial(Model, self._path, **options), ()

    def __repr__(self) -> str:
        return f"regraft.Model({self._path.name!r})\n{textwrap.indent(repr(self.signature), '  ')}"


def _settings(settings: "lib.Settings", options: Mapping[str, Any]) -> "lib.Settings":
    known = LoadOptions.__annotations__
    for name, value in options.items():
        if name not in known:
            raise TypeError(f"there is no option '{name}'; choose from {', '.join(known)}")
        try:
            if value is not None:
                plain = names(value) if known[name] == Sequence[str] else value
                setattr(settings, name, str(value) if name == "device" else plain)
        except TypeError:
            wanted = inspect.formatannotation(known[name]).replace("collections.abc.", "")
            raise TypeError(f"the option '{name}' cannot be {value!r}; it takes {wanted}") from None
    return settings
