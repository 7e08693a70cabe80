"""What happened in each captured run."""

from typing import NamedTuple


class Truth(NamedTuple):
    """`task`, `inputs` and `error` are the cause's.

    `in_bucket` is False where files alone cannot tell. `is_root` marks a cause that is Flyte 2's
    root action, whose inputs the bucket keeps under a hash.
    """

    status: str
    actions: int
    task: str | None = None
    inputs: dict | None = None
    error: str = ""
    in_bucket: bool = True
    is_root: bool = False


ZERO = "ZeroDivisionError"
DIVIDED = ("divide", {"total": 12, "by": 0}, ZERO)
NAN = ("quota", {"metres": 12}, "ValueError")
TRUTHS = {
    (1, "season-1"): Truth("succeeded", 8),
    (1, "season-3"): Truth("failed", 8, *NAN),
    (1, "season-3-again"): Truth("failed", 5, *NAN),
    (1, "season-cached"): Truth("failed", 6, *NAN),
    (1, "cached-map"): Truth("succeeded", 3),
    (1, "retried"): Truth("failed", 2, *DIVIDED),
    (1, "files"): Truth("succeeded", 2),
    (1, "mapped"): Truth("failed", 5, *DIVIDED),
    (1, "tolerant"): Truth("succeeded", 4, *DIVIDED),
    (1, "branched"): Truth("failed", 2, *DIVIDED),
    (1, "fanned"): Truth("failed", 7, *DIVIDED),
    (1, "fanned-well"): Truth("succeeded", 7),
    (1, "nested"): Truth("failed", 3, *DIVIDED),
    (1, "nested-well"): Truth("succeeded", 4),
    (1, "launched"): Truth("failed", 3, *DIVIDED, in_bucket=False),
    (1, "launched-well"): Truth("succeeded", 4, in_bucket=False),
    (1, "tidied"): Truth("failed", 2, *DIVIDED),
    (1, "cut-off"): Truth("failed", 2, *DIVIDED),
    (1, "two-faults"): Truth("failed", 4, "divide", {"by": 0}, ZERO),
    (1, "gated"): Truth("failed", 2, *DIVIDED),
    (1, "waiting"): Truth("unfinished", 2),
    (1, "tidy-first"): Truth("failed", 2, *DIVIDED),
    (1, "offloaded"): Truth("failed", 8, "first_four", {}, ZERO),
    (1, "out-of-memory"): Truth("failed", 2, "greedy", {"x": 2}, "OOMKilled", in_bucket=False),
    (1, "killed-element"): Truth("failed", 3, "greedy", {}, "OOMKilled", in_bucket=False),
    (1, "crashed"): Truth(
        "failed", 1, "crash", {"x": 1}, "the winch library aborted", in_bucket=False
    ),
    (1, "timed-out"): Truth("failed", 1, "overdue", {"x": 1}, "timeout", in_bucket=False),
    (1, "aborted"): Truth("unfinished", 2),
    (1, "task-alone"): Truth("failed", 1, *DIVIDED),
    (2, "season-1"): Truth("succeeded", 7),
    (2, "season-3"): Truth("failed", 7, *NAN),
    (2, "season-cached"): Truth("failed", 5, *NAN),
    (2, "retried"): Truth("failed", 3, *DIVIDED),
    (2, "files"): Truth("succeeded", 3),
    (2, "mapped"): Truth("failed", 5, *DIVIDED),
    (2, "tolerant"): Truth("succeeded", 4, *DIVIDED),
    (2, "caught-then-own"): Truth(
        "failed", 2, "caught_then_own", {"by": 0}, "LookupError", is_root=True
    ),
    (2, "nested"): Truth("failed", 3, *DIVIDED, in_bucket=False),
    (2, "nested-well"): Truth("succeeded", 3),
    (2, "traced"): Truth("failed", 3, "sound", {"depth": 0}, ZERO),
    (2, "wide"): Truth("failed", 232, "sound", {"depth": 0}, ZERO),
    (2, "cut-off"): Truth("failed", 3, *DIVIDED),
    (2, "out-of-memory"): Truth("failed", 2, "greedy", {"x": 1}, "OOMKilled"),
    (2, "aborted"): Truth("unfinished", 3),
    (2, "task-alone"): Truth("failed", 1, *DIVIDED, is_root=True),
}
