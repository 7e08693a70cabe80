"""flyte's real client, against a control plane on loopback."""

from pathlib import Path

import flyte
import flyte.remote
import pytest
from flyte import _initialize
from flyte.config import _config
from support.runs import flyte_tasks
from support.runs.flyte2_service import Service, serving
from support.runs.staging import RUNS, by_task, statuses, values
from support.views import text_shown

import flyte_nb as fnb
from flyte_nb.terminal.main import main


@pytest.fixture
def service(flyte2_bucket, monkeypatch):
    monkeypatch.setattr(_initialize, "_init_config", None)
    with serving(service := Service(flyte2_bucket)) as endpoint:
        flyte.init(endpoint=endpoint, insecure=True, org="pond", project="fish", domain="dev")
        yield service


def test_the_client_adds_tasks_parents_and_times(service, flyte2_bucket):
    run = fnb.open_run("r12", remote=flyte)
    assert statuses(run) == statuses(fnb.open_run(flyte2_bucket / RUNS.format("r12")))
    bad, root = run.failed
    assert (bad.task, bad.parent, bad.error.error.code) == ("fish.split", root, "ZeroDivisionError")
    assert root.started < bad.started < bad.ended < root.ended
    assert fnb.call(flyte_tasks.split, bad, overrides={"divisor": 2}) == 18
    [flaky], [catch], [rest] = (by_task(run, task) for task in ("flaky", "catch", "rest"))
    assert flaky.attempts[0].error.error.message == "the line snapped"
    assert (values(flaky.outputs), flaky.report, len(rest.outputs)) == ({"o0": "landed"}, None, 0)
    assert "a fine catch" in Path(catch.report).read_text()
    assert "2 succeeded, 1 failed" in text_shown(run)


def test_every_way_to_name_a_run(service):
    own = flyte.remote.Run.get("r1")
    assert values(fnb.open_run(own).outputs) == {"o0": [36, 18, 12]}
    for source in (own.action, own.url, f"{own.url}?i=a0", "flyte://v2/fish/dev/r1"):
        assert len(fnb.open_run(source, remote=flyte)) == 7
    with pytest.raises(fnb.InvalidArgumentError, match="pass remote=flyte"):
        fnb.open_run(own.url)
    with pytest.raises(FileNotFoundError, match="fish/dev/gone"):
        fnb.open_run("gone", remote=flyte)


def test_data_that_is_not_sent_is_followed_and_data_that_is_gone_is_unknown(service):
    service.sends_data = False
    assert fnb.open_run("r1", remote=flyte).inputs.value("divisors") == [1, 2, 3]
    service.actions["r1", "a0"]["inputs"] = "gone.pb"
    assert fnb.open_run("r1", remote=flyte).inputs is None


def test_hashed_names_are_matched_by_task_and_order(service):
    before, after = (fnb.open_run(name, remote=flyte) for name in ("r1", "r12"))
    bad = after.failed[0].name
    assert [change.path for change in fnb.diff(before, after).changes] == [
        f"{bad}.inputs.divisor",
        f"{bad}.status",
        "a0.inputs.divisors[1]",
        "a0.status",
    ]


def test_without_a_client_it_says_how_to_get_one(monkeypatch):
    monkeypatch.setattr(_initialize, "_init_config", None)
    with pytest.raises(fnb.InvalidArgumentError, match="init_from_config"):
        fnb.open_run("r1", remote=flyte)


def test_the_terminal_uses_flytes_own_configuration(service, monkeypatch, capsys):
    monkeypatch.setattr(_initialize, "_init_config", None)
    monkeypatch.setattr(_config, "get_config_file", _config.get_config_file.__wrapped__)  # uncached
    Path("config.yaml").write_text(
        f"admin: {{endpoint: '{service.url.removeprefix('http://')}', insecure: true}}\n"
        "task: {org: pond, project: fish, domain: dev}"
    )
    assert main(["diff", "r1", "r12", "--remote", "flyte"]) == 1
    assert "failed: ZeroDivisionError" in capsys.readouterr().out
