"""flytekit's real client, against a control plane on loopback."""

import datetime as dt
from pathlib import Path

import pytest
from flytekit.configuration import Config
from flytekit.models.core.identifier import WorkflowExecutionIdentifier
from flytekit.remote import FlyteRemote, FlyteWorkflowExecution
from support.runs import flytekit_tasks
from support.runs.flyte1_admin import Admin, serving
from support.runs.staging import EXECUTIONS, names, statuses, values
from support.views import text_shown

import flyte_nb as fnb
from flyte_nb.terminal.main import main

GOOD, BAD = ["SUCCEEDED"], ["FAILED"]


@pytest.fixture
def admin(flyte1_bucket):
    admin = Admin()
    for name, phase in (("a7x9", "FAILED"), ("good", "SUCCEEDED")):
        admin.add_execution(name, flyte1_bucket / EXECUTIONS.format(name), phase)
        admin.add_node(name, "start-node", "start-node/data", GOOD)
        admin.add_node(name, "n0", "n0/data", GOOD, "fish.catch")
        elements = [*GOOD, *GOOD, phase, *GOOD]
        admin.add_node(name, "n1", "n1/data", [phase], "fish.split", "", elements, is_array=True)
        admin.add_node(name, "n2", "n2/data", BAD + GOOD, "fish.flaky")
    for name in ("nested", "maps", "killed"):
        admin.add_execution(name, flyte1_bucket / EXECUTIONS.format(name), "FAILED")
    admin.add_node("nested", "n0", "n0/data", GOOD, is_parent_node=True)
    admin.add_node("nested", "n0-0-n1", "n0/data/0/n1", GOOD, "fish.read", "n0", spec_node_id="n1")
    admin.add_node("nested", "n1", "n1/data", BAD, "fish.fan_out", is_parent_node=True)
    admin.add_node("nested", "n1-0-dn0", "n1/data/0/dn0", BAD, "fish.invert", "n1", retry_group="0")
    admin.add_node("maps", "n0", "n0/data", BAD, "fish.invert", "", GOOD + BAD + GOOD)
    admin.add_node("maps", "n4", "n4/data", GOOD, "fish.scale")
    admin.add_node("killed", "n1", "n1/data", ["TIMED_OUT"])
    return admin


@pytest.fixture
def remote(admin):
    with serving(admin) as endpoint:
        yield FlyteRemote(Config.for_endpoint(endpoint, insecure=True), "fish", "dev")


def test_the_client_adds_tasks_and_times_to_what_the_bucket_says(remote, flyte1_bucket):
    run = fnb.open_run("a7x9", remote=remote)
    in_bucket = fnb.open_run(flyte1_bucket / EXECUTIONS.format("a7x9"))
    assert list(statuses(run).items()) == list(statuses(in_bucket).items())
    bad = run.failed[0]
    assert (bad.name, bad.task, bad.error) == ("n1[2]", "fish.split", in_bucket["n1[2]"].error)
    assert fnb.call(flytekit_tasks.split, bad, overrides={"divisor": 2}) == 18
    assert values(run["n1[1]"].outputs) == {"o0": 18}
    assert (values(run.inputs), run.outputs) == (values(in_bucket.inputs), None)
    assert run["n0"].ended == dt.datetime(2026, 1, 1, 0, 1, 30, tzinfo=dt.UTC)
    assert "a fine catch" in Path(run["n0"].report).read_text()
    assert "the line snapped" in run["n2"].attempts[0].error.error.message
    assert "cause: n1[2] (fish.split)" in text_shown(run)
    assert not fnb.diff(run, in_bucket)


def test_every_way_to_name_an_execution(remote):
    named = WorkflowExecutionIdentifier("fish", "dev", "good")
    execution = FlyteWorkflowExecution.promote_from_model(
        remote.client.get_execution(named), remote
    )
    assert fnb.open_run(execution).status == "succeeded"
    console = "https://flyte.example/console/projects/fish/domains/dev/executions/good/nodes?x=1"
    for source in (execution, execution.id, "flyte://v1/fish/dev/good/n0/i", console, " good\n"):
        assert values(fnb.open_run(source, remote=remote).outputs) == {"o0": [36, 18, 12, 9]}
    assert values(fnb.open_run("good", remote=remote)["n1[3]"].outputs) == {"o0": 9}
    with pytest.raises(fnb.InvalidArgumentError, match=r"pass remote=FlyteRemote"):
        fnb.open_run(console)
    with pytest.raises(FileNotFoundError, match="fish/dev/gone"):
        fnb.open_run("gone", remote=remote)
    with pytest.raises(fnb.InvalidArgumentError, match="without remote"):
        fnb.open_run("runs/good", remote=remote)


def test_children_legacy_maps_and_finer_phases(remote):
    nested = fnb.open_run("nested", remote=remote)
    assert (list(nested), names(nested.failed)) == (
        ["n0", "n0/n1", "n1", "n1/dn0"],
        ["n1/dn0", "n1"],
    )
    maps = fnb.open_run("maps", remote=remote)
    assert (maps.failed[0].name, values(maps.failed[0].inputs)) == ("n0[1]", {"x": 0})
    assert "division by zero" in maps.failed[0].error.error.message
    assert values(maps["n4"].outputs) == {"o0": 7}  # offloaded
    late = fnb.open_run("killed", remote=remote)["n1"]
    assert (late.status, late.phase, late.error) == ("failed", "timed out", None)


def test_a_launched_execution_is_a_nodes_children(remote, admin):
    admin.add_node("killed", "n0", "n0/data", BAD)
    launched = admin.nodes["killed", "n0"][1].closure.workflow_node_metadata.executionId
    launched.project, launched.domain, launched.name = "fish", "dev", "a7x9"
    assert fnb.open_run("killed", remote=remote).failed[0].name == "n0/n1[2]"


def test_data_behind_a_link_is_followed(remote, admin, bucket, s3):
    def link(path):
        s3.put(str(path), f"{bucket}/inputs.pb")
        return s3.sign(f"{bucket}/inputs.pb")

    admin.links = link
    assert values(fnb.open_run("a7x9", remote=remote)["n0"].inputs) == {"rows": 3}


def test_a_forbidden_node_marks_its_action_alone(remote, admin):
    admin.forbidden.add("n0")
    run = fnb.open_run("a7x9", remote=remote)
    with pytest.raises(PermissionError, match="the data of n0"):
        _ = run["n0"].inputs
    assert (run["n0"].task, run["n2"].task) == (None, "fish.flaky")
    assert "not yours" in run["n0"].notes[0]
    assert "cause: n1[2]" in text_shown(run)


def test_the_terminal_uses_flytekits_own_configuration(admin, monkeypatch, capsys):
    with serving(admin) as endpoint:
        monkeypatch.setenv("FLYTE_PLATFORM_URL", endpoint)
        monkeypatch.setenv("FLYTE_PLATFORM_INSECURE", "true")
        assert Config.auto().platform.endpoint == endpoint
        assert main(["show", "flyte://v1/fish/dev/a7x9", "--remote", "flytekit"]) == 0
    assert "cause: n1[2] (fish.split)" in capsys.readouterr().out
