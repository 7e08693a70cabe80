"""Running code that users have plugged in."""

from collections.abc import Iterator
from contextlib import contextmanager

from flyte_nb.errors import FlyteNbError, TypeTransformerFailedError


@contextmanager
def blaming(transformer: str) -> Iterator[None]:
    """Gives whatever a transformer raises a place, and keeps its traceback as the cause."""
    try:
        yield
    except FlyteNbError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise TypeTransformerFailedError(f"{transformer} failed: {cause}") from error
