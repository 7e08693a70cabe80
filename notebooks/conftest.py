"""nbval sanitizes only text, and a view is also stored as JSON."""

import json


def pytest_runtest_setup(item):
    sanitize = item.sanitize
    item.sanitize = lambda data: sanitize(
        json.dumps(data, sort_keys=True) if isinstance(data, dict) else data
    )
