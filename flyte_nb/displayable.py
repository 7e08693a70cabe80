"""Marks what a notebook can show. The package's ``__init__`` gives these classes their methods."""


class Displayable:
    """Displays itself in a notebook, whether or not the extension is loaded."""


class Report(Displayable):
    """The result of a comparison or a check, whose ``repr`` is its view as text."""
