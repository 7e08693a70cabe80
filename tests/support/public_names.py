"""The public names of flyte_nb and their parameters, as plain data."""

import inspect

import flyte_nb as fnb


def parameters_of(thing):
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return None
    return [[p.name, p.kind.name, p.default is p.empty] for p in parameters]


def public_names():
    """By dotted name: each parameter's name, its kind and whether it is required."""
    found = {name: getattr(fnb, name) for name in fnb.__all__}
    for name, cls in list(found.items()):
        ours = [
            base for base in getattr(cls, "__mro__", ()) if base.__module__.startswith("flyte_nb")
        ]
        members = {member for base in ours for member in vars(base) if member[0] != "_"}
        found |= {f"{name}.{member}": getattr(cls, member) for member in sorted(members)}
    return {name: parameters_of(thing) for name, thing in found.items()}
