"""Values to Literals and back."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from google.protobuf.message import DecodeError

from flyte_nb import deferred_warnings, limits
from flyte_nb.concurrency.loops import blocking
from flyte_nb.concurrency.threads import bound
from flyte_nb.conversion import options
from flyte_nb.conversion.codec import too_deep
from flyte_nb.conversion.codecs.packed import field_form
from flyte_nb.conversion.inference import infer_type
from flyte_nb.conversion.options import ConversionOptions
from flyte_nb.conversion.registry import codec_for
from flyte_nb.errors import (
    FlyteNbError,
    InvalidArgumentError,
    MissingDataError,
    UnresolvedUriError,
    entry_point,
    mismatch,
)
from flyte_nb.paths import Step
from flyte_nb.storage import misses
from flyte_nb.tree.contents import Subtree, as_stored
from flyte_nb.wire import pb
from flyte_nb.wire.pb import Literal, LiteralType
from flyte_nb.wire.sdk_objects import as_literal

_LONGEST_PATH = 32  # a cyclic value fails a hundred steps down


@entry_point
def to_literal(value: Any, python_type: Any = None) -> Literal:
    """Convert a value to a Literal, storing the files and tables in it.

    The type is inferred if it is left out. A value that would not come back as it went in
    raises `TypeTransformerFailedError` or warns with `LossyConversionWarning`.

    Example:
        >>> fnb.to_literal(3).scalar.primitive.integer
        3
    """
    return write(value, python_type, ["value"])


@entry_point
def from_literal(
    literal: Any,
    python_type: Any = None,
    *,
    columns: Sequence[str] | None = None,
    allow_pickle: bool = False,
) -> Any:
    """Convert a Literal of either Flyte generation to a value: plain data if no type is given.

    Args:
        literal: The Literal.
        python_type: What to read it as.
        columns: Read only these columns of the datasets in it.
        allow_pickle: Load pickles that no declared type asks for. They can run any code.

    Example:
        >>> fnb.from_literal(fnb.to_literal([1, 2]), list[int])
        [1, 2]
    """
    return read(checked_literal(literal), python_type, ["value"], columns, allow_pickle)


@entry_point
def to_literal_type(python_type: Any) -> LiteralType:
    """The Flyte type of a type hint, for the configured target.

    Example:
        >>> print(fnb.to_literal_type(list[int]).collection_type)
        simple: INTEGER...
    """
    with _placing([]):
        return copy.copy(codec_for(python_type).literal_type)


def checked_literal(thing: object) -> Literal:
    literal = thing if isinstance(thing, Literal) else as_literal(thing)
    if literal is None:
        is_named = isinstance(thing, Mapping)
        advice = "pick one by name" if is_named else "to open a file or a map of Literals, use load"
        raise mismatch("a Literal", thing, advice)
    return literal


def write(
    value: Any, python_type: Any, place: Sequence[Step], *, was_inferred: bool = False
) -> Literal:
    """`place` is what errors and warnings call the value."""
    literal = Literal()
    asked = ConversionOptions(type_was_inferred=was_inferred or python_type is None)
    with _converting(asked, place), deferred_warnings.gathering(place):
        codec = codec_for(infer_type(value) if python_type is None else python_type)
        codec.write(value, literal)
        if codec.depth + 2 > limits.MESSAGE_DEPTH:
            _check_parses(literal)
    return literal


def read(
    node: Subtree,
    python_type: Any,
    place: Sequence[Step],
    columns: Sequence[str] | None = None,
    allow_pickle: bool = False,
    *,
    copies_local_files: bool = False,
) -> Any:
    """Read a Literal, or a node from inside a record."""
    outer = options.current()
    asked = ConversionOptions(
        allow_pickle or outer.allow_pickle,
        _column_names(columns),
        copies_local_files=copies_local_files or outer.copies_local_files,
    )
    with _converting(asked, place):
        if python_type is None:
            from flyte_nb.conversion.codecs.plain import (
                read_plain,  # which needs every kind of handle
            )

            value = read_plain(node)
        elif isinstance(stored := as_stored(node), Literal):
            value = codec_for(python_type).read(stored)
        else:
            value = field_form(python_type).unpack(stored)
        if columns is not None and not asked.columns_were_used:
            raise InvalidArgumentError("columns were asked for, but it holds no dataset")
    return value


def _column_names(columns: Sequence[Any] | None) -> list[str] | None:
    if columns is None:
        return None
    names = [columns] if isinstance(columns, str) else list(map(str, columns))
    if not names:
        raise InvalidArgumentError("columns is empty; leave it out to read them all")
    return names


def _check_parses(literal: Literal) -> None:
    """Protobuf writes messages nested deeper than it will read."""
    as_input = pb.Inputs()
    as_input.literals.add().value.CopyFrom(literal)
    pb.Inputs.FromString(as_input.SerializeToString())


@contextmanager
def _converting(asked: ConversionOptions, place: Sequence[Step]) -> Iterator[None]:
    # A transformer that calls the engine again is in the middle of a value already.
    is_outermost = options.active.get() is None
    with bound(options.active, asked), blocking(), _placing(place if is_outermost else []):
        yield


@contextmanager
def _placing(place: Sequence[Step]) -> Iterator[None]:
    try:
        yield
    except (RecursionError, DecodeError):
        raise too_deep().within(*place) from None
    except FlyteNbError as error:
        error.within(*place)
        del error.path[_LONGEST_PATH:]
        if isinstance(error, UnresolvedUriError | MissingDataError) and error.uri in misses.noted():
            misses.note(error.uri, tuple(error.path))
        raise
