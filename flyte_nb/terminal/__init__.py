"""The ``flyte-nb`` command."""
