"""The tests that S3 passes in `make test`."""

from storage.test_any_object_store import *  # noqa: F403
