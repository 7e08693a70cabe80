"""Following offloaded Literals always ends."""

from pathlib import Path

import pytest

import flyte_nb as fnb
from flyte_nb import limits
from flyte_nb.notebook.display import show
from flyte_nb.wire.pb import Literal


def stub(name):
    return Literal(offloaded_metadata={"uri": str(Path(name).absolute())})


def offload(name, *members):
    Path(name).write_bytes(Literal(collection={"literals": members}).SerializeToString())
    return stub(name)


def loop():
    return offload("loop.pb", stub("loop.pb"), stub("loop.pb"))


def bomb():
    """Seven files that stand for 30**6 lists."""
    inner = offload("0.pb", fnb.to_literal(1))
    for level in range(1, limits.OFFLOAD_CHAIN - 1):
        inner = offload(f"{level}.pb", *[inner] * 30)
    return inner


@pytest.mark.parametrize("endless", [loop, bomb])
@pytest.mark.parametrize(
    "use",
    [
        fnb.from_literal,
        lambda literal: fnb.save("out.pb", {"x": literal}, copy_data=True),
        lambda literal: fnb.save("out.json", {"x": literal}, plain=True),
    ],
)
def test_reading_refuses(use, endless):
    with pytest.raises(fnb.UnreadableDataError, match="offloaded Literals form a loop"):
        use(endless())


def test_a_view_and_a_diff_say_so():
    assert "form a loop" in show(loop())["text/plain"]
    assert {change.kind for change in fnb.diff(loop(), loop()).changes} == {"not compared"}


def test_one_file_may_be_named_twice():
    shared = offload("shared.pb", fnb.to_literal(1))
    assert fnb.from_literal(offload("top.pb", shared, shared)) == [[1], [1]]
