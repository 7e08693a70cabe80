"""The SDKs' real clients, against captured replies that are refused or changed as a server may."""

from pathlib import Path

import flyte
import flyte.remote
import pytest
from flyte.config import _config
from flytekit.models.core.identifier import WorkflowExecutionIdentifier
from flytekit.remote import FlyteWorkflowExecution
from support.captured.playback import refusing
from support.runs.staging import names, short, statuses, values
from support.views import facts_of, root_shown, text_shown

import flyte_nb as fnb
from flyte_nb.errors import AccessDeniedError
from flyte_nb.runs.sources import control_plane
from flyte_nb.terminal.main import main

DENIED = refusing("PERMISSION_DENIED")


@pytest.fixture
def closed_bucket(monkeypatch):
    def refuse(read, uri):
        raise AccessDeniedError(f"cannot read {uri}: access denied")

    monkeypatch.setattr(control_plane, "following", refuse)


def test_every_way_to_name_an_execution(captured):
    remote = captured.remote(1)
    named = WorkflowExecutionIdentifier("fish", "development", "files")
    execution = FlyteWorkflowExecution.promote_from_model(
        remote.client.get_execution(named), remote
    )
    assert fnb.open_run(execution).status == "succeeded"
    console = "https://flyte.example/console/projects/fish/domains/development/executions/files/x?y"
    for source in (execution, named, "flyte://v1/fish/development/files/n0/i", console, " files\n"):
        assert values(fnb.open_run(source, remote=remote).outputs) == {"o0": "haul 7, net 7"}
    with pytest.raises(fnb.InvalidArgumentError, match=r"pass remote=FlyteRemote"):
        fnb.open_run(console)
    with pytest.raises(fnb.InvalidArgumentError, match="without remote"):
        fnb.open_run("runs/files", remote=remote)


def test_every_way_to_name_a_run(captured):
    captured.remote(2)
    own = flyte.remote.Run.get("files")
    assert values(fnb.open_run(own).outputs) == {"o0": "haul 7, net 7"}
    for source in (own.action, own.url, f"{own.url}?i=a0", "flyte://v2/fish/development/files"):
        assert len(fnb.open_run(source, remote=flyte)) == 3
    with pytest.raises(fnb.InvalidArgumentError, match="pass remote=flyte"):
        fnb.open_run(own.url)


def test_without_a_client_it_says_how_to_get_one(monkeypatch):
    monkeypatch.setattr(flyte._initialize, "_init_config", None)
    with pytest.raises(fnb.InvalidArgumentError, match="init_from_config"):
        fnb.open_run("r1", remote=flyte)


@pytest.mark.parametrize("generation", [1, 2])
def test_a_client_and_the_bucket_agree(captured, generation):
    run, in_bucket = captured(generation, "season-3"), captured(generation, "season-3", "bucket")
    assert statuses(run) == statuses(in_bucket)
    assert "Nes" in Path(run["enrich"].report).read_text()
    assert "400 rows" in text_shown(run["enrich"])


def test_a_wide_run_needs_no_request_for_each_action(captured):
    run = captured(2, "wide")
    assert {short(action) for action in run.values()} == {"traced", "sound"}
    assert captured.replies.asked.count("ListActions") == 2
    assert len(captured.replies.asked) < 8


def test_names_come_singly_from_a_server_that_cannot_be_watched(captured):
    captured.replies.edits["WatchActions"] = refusing("UNIMPLEMENTED")
    assert list(map(short, captured(2, "files").values())) == ["files", "write_log", "read_log"]


def test_without_the_bucket_the_log_gives_the_type(captured, closed_bucket):
    cause = captured(2, "season-3").failed[0]
    assert (cause.error.error.code, cause.notes) == ("ValueError", [])


def test_without_the_bucket_and_the_log_the_message_shows_and_the_rest_is_missed(
    captured, closed_bucket
):
    captured.replies.edits["TailLogs"] = refusing("NOT_FOUND")
    shown = root_shown(captured(2, "season-3"))
    assert facts_of(shown)["error"] == "cannot convert float NaN to integer"
    assert "type of its error is in the bucket" in shown["notes"][0]
    assert "traceback" in shown["notes"][0]


def test_without_the_bucket_a_trace_that_lacks_its_outputs_has_failed(captured, closed_bucket):
    run = captured(2, "wide")
    assert values(run.failed[0].inputs) == {"depth": 0}
    assert "ZeroDivisionError" in facts_of(root_shown(run))["error"]
    assert "Only the last 32" in text_shown(run)


def test_without_the_bucket_an_element_has_its_share_of_the_maps_error(captured, closed_bucket):
    assert "ZeroDivisionError" in captured(1, "mapped").failed[0].error.error.message


def test_data_over_the_servers_limit_is_read_from_the_bucket(captured):
    captured.replies.edits["GetActionData"] = refusing("FAILED_PRECONDITION")
    assert values(captured(2, "retried")["divide"].inputs) == {"total": 12, "by": 0}


def without_inputs(request, reply):
    reply.ClearField("full_inputs")


def test_inputs_that_admin_could_not_read_come_from_the_bucket(captured):
    captured.replies.edits["GetNodeExecutionData"] = without_inputs
    assert values(captured(1, "retried")["divide"].inputs) == {"total": 12, "by": 0}


def test_or_else_they_are_unknown_and_no_defaults_stand_in(captured, closed_bucket):
    captured.replies.edits["GetNodeExecutionData"] = without_inputs
    run = captured(1, "gated")
    assert (run["divide"].inputs, len(run["n0"].inputs)) == (None, 0)
    with pytest.raises(fnb.InvalidArgumentError, match="sent none of its inputs"):
        fnb.call(lambda total=1, by=1: total // by, run["divide"])


def test_data_behind_a_link_is_followed(captured, servers):
    import s3fs

    def link(request, reply):
        path = "flyte1/metadata/propeller/fish-development-retried/n1/data/inputs.pb"
        reply.inputs.url = s3fs.S3FileSystem(endpoint_url=servers.s3).sign(path)
        reply.inputs.bytes = reply.full_inputs.ByteSize()
        reply.ClearField("full_inputs")

    captured.replies.edits["GetNodeExecutionData"] = link
    assert values(captured(1, "retried")["divide"].inputs) == {"total": 12, "by": 0}


def test_what_admin_forbids_marks_only_that(captured):
    captured.replies.edits |= dict.fromkeys(["GetWorkflow", "GetNodeExecution"], DENIED)
    run = captured(1, "season-3")
    assert (run["quota"].status, run["n2"].task) == ("failed", "harbour1.fit")
    assert run["enrich"].origin("catch") == (run["land"], "o0", "same data")
    assert "Only the start of its error" in text_shown(run)
    captured.replies.edits["GetNodeExecutionData"] = DENIED
    with pytest.raises(PermissionError, match="the data of n0"):
        _ = captured(1, "files")["n0"].inputs


def test_the_bound_inputs_are_known_to_a_client(captured):
    def bind_a_list(request, reply):
        reply.full_inputs.literals["total"].CopyFrom(reply.full_inputs.literals["by"])

    captured.replies.edits["GetNodeExecutionData"] = bind_a_list
    element = captured(1, "mapped")["n0[2]"]
    assert (values(element.inputs), element.notes) == ({"by": 0, "total": [1, 2, 0, 4]}, [])


def test_the_failure_that_the_execution_reports_is_the_cause(captured):
    assert names(captured(1, "two-faults").failed) == ["n1", "n0/n1", "n0"]


def test_hashed_names_are_matched_by_task(captured):
    report = fnb.diff(captured(2, "nested-well"), bad := captured(2, "nested"))
    assert report.changes[0].path.startswith(bad["divide"].name)
    assert {change.kind for change in report.changes} == {"changed"}


def test_the_terminal_uses_each_sdks_own_configuration(captured, servers, monkeypatch, capsys):
    monkeypatch.setenv("FLYTE_PLATFORM_URL", servers.flyte1)
    monkeypatch.setenv("FLYTE_PLATFORM_INSECURE", "true")
    assert main(["show", "flyte://v1/fish/development/mapped", "--remote", "flytekit"]) == 0
    assert "cause: divide (n0[2])" in capsys.readouterr().out
    monkeypatch.setattr(_config, "get_config_file", _config.get_config_file.__wrapped__)  # uncached
    Path("config.yaml").write_text(
        f"admin: {{endpoint: '{servers.flyte2}', insecure: true}}\n"
        "task: {org: local, project: fish, domain: development}"
    )
    assert main(["diff", "nested-well", "nested", "--remote", "flyte"]) == 1
    assert "failed: ZeroDivisionError" in capsys.readouterr().out
