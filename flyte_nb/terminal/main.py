"""Arguments, output and exit statuses. The commands load their libraries only when they run."""

import argparse
import io
import json
import os
import sys
from collections.abc import Sequence
from importlib import metadata

from flyte_nb.errors import FlyteNbError

TROUBLE = 2
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    from flyte_nb.terminal import commands

    try:
        answer: commands.Output = getattr(commands, options.command)(options)
        print(json.dumps(answer.data(), indent=2) if options.json else answer.text(), flush=True)
    except FlyteNbError as error:
        print(f"flyte-nb: {error}", file=sys.stderr)
        return TROUBLE
    except BrokenPipeError:  # the reader, such as head, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception:  # Python's own status, 1, would say that the sides differ
        sys.excepthook(*sys.exc_info())
        return TROUBLE
    return answer.status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="flyte-nb",
        description="Look inside Flyte runs and literal files, explain them and compare them.",
    )
    parser.add_argument(
        "--version", action="version", version=f"%(prog)s {metadata.version('flyte-nb')}"
    )
    commands = parser.add_subparsers(dest="command", required=True)
    show = commands.add_parser(
        "show",
        help="show a run, cause first, or a file",
        description="Show a run, cause first; one of its actions; or a literal file or a dataset.",
    )
    show.add_argument("source", metavar="SOURCE", help="a path, a URI or a console URL")
    show.add_argument(
        "action", metavar="ACTION", nargs="?", help="an action of the run, as 'n1[2]'"
    )
    show.add_argument(
        "--fetch", action="store_true", help="also read buckets and hosts other than the source's"
    )
    diff = commands.add_parser(
        "diff",
        help="compare two runs or files by content",
        description="Compare two runs, literal files or datasets by content.",
        epilog="Exit status: 0 if they are equal, 1 if they differ, 2 if that could not be told.",
    )
    diff.add_argument("a", metavar="A", help="the earlier side: a path or a URI")
    diff.add_argument("b", metavar="B", help="the later side")
    diff.add_argument("--key", metavar="a,b", help="match the rows of tables by these columns")
    diff.add_argument(
        "--tolerance", metavar="X", type=float, default=0.0, help="floats this close are equal"
    )
    diff.add_argument(
        "--relative", metavar="X", type=float, default=0.0, help="the same, as a fraction"
    )
    diff.add_argument("--fetch", action="store_true", help="also query tables in warehouses")
    explain = commands.add_parser(
        "explain",
        help="find the step and the rows where a run's data first went wrong",
        description="Follow a failure upstream, to where its data first went wrong.",
    )
    explain.add_argument("source", metavar="RUN", help="a path, a URI or a console URL")
    explain.add_argument(
        "action", metavar="ACTION", nargs="?", help="where to start, if not at the cause"
    )
    explain.add_argument("--baseline", metavar="RUN", help="a good run on other data")
    runs = commands.add_parser(
        "runs",
        help="list the runs of a place, newest first",
        description="List the runs of a bucket prefix, a folder, a zip or a project.",
    )
    runs.add_argument(
        "source", metavar="SOURCE", help="a path or a URI; with --remote, PROJECT/DOMAIN"
    )
    runs.add_argument(
        "paths", metavar="PATH", nargs="*", help="a value to add, as train.outputs.o0.auc"
    )
    runs.add_argument(
        "--limit", metavar="N", type=int, default=50, help="how many to list (default: 50)"
    )
    for command in (show, diff, explain, runs):
        command.add_argument(
            "--remote",
            choices=["flytekit", "flyte"],
            help="take runs' names and console URLs to this SDK's configured control plane",
        )
        command.add_argument("--json", action="store_true", help="print JSON, for scripts")
    return parser
