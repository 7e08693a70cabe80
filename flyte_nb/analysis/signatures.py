"""Moved to `flyte_nb.runs.signatures`."""

from flyte_nb.runs.signatures import (
    declared_type,
    function_of,
    name_of,
    named_parameters,
    results,
    signature_of,
)

__all__ = ["declared_type", "function_of", "name_of", "named_parameters", "results", "signature_of"]
