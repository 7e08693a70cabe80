"""A store that accepts a connection and never answers."""

import socket
import time
import types

import pandas as pd
import pytest

import flyte_nb as fnb
from flyte_nb.notebook.display import show
from flyte_nb.storage import timeouts


@pytest.mark.parametrize("protocol", ["s3", "http"])
def test_a_view_gives_up_and_names_what_it_could_not_reach(protocol, monkeypatch):
    monkeypatch.setattr(timeouts, "TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr(timeouts, "_GRACE_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        web = f"http://127.0.0.1:{silent.getsockname()[1]}"
        far = web if protocol == "http" else "s3://silent"
        fnb.RemoteFSPathResolver.add_prefix_mapping("flyte://far", far)
        fnb.configure(storage_options={"s3": {"endpoint_url": web}})
        values = {"a": fnb.File(f"{far}/a.txt"), "deeper": [fnb.File(f"{far}/b.txt")]}
        shown = show(fnb.save("inputs.pb", {**values, "near": [pd.DataFrame({"n": [1]})]}))[
            "text/plain"
        ]
    assert f"cannot read {far}/a.txt: no answer after" in shown
    assert f"cannot read {far}/b.txt: not tried" in shown
    assert "1 row × 1 column" in shown


def test_a_request_that_waits_behind_others_is_not_given_up_while_they_are_answered(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(timeouts, "time", types.SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(timeouts, "TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(timeouts, "_GRACE_SECONDS", 0.01)

    def last_in_the_queue():
        for _ in range(5):
            timeouts.within_deadline(lambda: time.sleep(0.02))
            clock[0] += 0.004
        return "rows"

    with timeouts.shared_deadline():
        assert timeouts.within_deadline(last_in_the_queue) == "rows"
