"""Slow work runs at the same time, off the event loop, visibly and interruptibly."""

import asyncio
import threading
from pathlib import Path

import pandas as pd
import pytest

import flyte_nb as fnb
from flyte_nb.concurrency import progress
from flyte_nb.concurrency.loops import off_loop
from flyte_nb.concurrency.threads import Stopped, cached_property, checkpoint, concurrently
from flyte_nb.storage import ranges, store

# Reached only when a test is about to fail.
GIVE_UP_SECONDS = 30


def before_each_call(monkeypatch, name, hook):
    original = getattr(store, name)

    def hooked(*args, **kwargs):
        hook()
        return original(*args, **kwargs)

    monkeypatch.setattr(store, name, hooked)


@pytest.mark.parametrize("value", [Path("a"), pd.DataFrame({"n": [1]})], ids=["files", "frames"])
def test_the_members_of_a_value_are_stored_at_the_same_time(value, monkeypatch):
    Path("a").touch()
    fnb.configure(raw_data_prefix="raw")
    before_each_call(monkeypatch, "drafting", threading.Barrier(4, timeout=GIVE_UP_SECONDS).wait)
    assert len(fnb.to_literal({"x": [value] * 2, "y": [value] * 2}).map.literals) == 2


def test_nested_work_keeps_its_order_and_the_bound(monkeypatch):
    monkeypatch.setenv("_F_TE_MAX_COROS", "3")
    room = threading.Semaphore(3)

    def square(number):
        assert room.acquire(blocking=False)
        threading.Event().wait(0.001)
        room.release()
        return number**2

    assert concurrently(lambda n: concurrently(square, range(n)), range(6))[-1] == [0, 1, 4, 9, 16]


def test_reads_keep_their_own_bound_inside_narrower_work():
    all_waiting = threading.Barrier(48, timeout=GIVE_UP_SECONDS)
    concurrently(lambda count: ranges.at_once(lambda _: all_waiting.wait(), range(count)), [48, 0])
    assert not all_waiting.broken


def test_threads_that_come_free_join_work_that_began_without_them():
    began, pair = threading.Event(), threading.Barrier(2, timeout=GIVE_UP_SECONDS)
    others = []

    def inner(number):
        if number:
            return pair.wait()
        began.set()
        return others[0].join(GIVE_UP_SECONDS)

    def outer(is_long):
        if not is_long:
            others.append(threading.current_thread())
        pair.wait()
        return concurrently(inner, range(3), at_once=2) if is_long else began.wait(GIVE_UP_SECONDS)

    assert set(concurrently(outer, [True, False], at_once=2)[0]) == {None, 0, 1}


def test_cached_properties_of_several_objects_are_worked_out_at_once():
    all_reading = threading.Barrier(8, timeout=GIVE_UP_SECONDS)

    class Preview:
        @cached_property
        def head(self):
            return all_reading.wait()

    previews = [Preview() for _ in range(8)]
    heads = concurrently(lambda preview: preview.head, previews)
    assert sorted(heads) == list(range(8))
    assert [preview.head for preview in previews] == heads


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ZeroDivisionError])
def test_a_failure_stops_the_other_threads(failure):
    started = threading.Barrier(3, timeout=GIVE_UP_SECONDS)

    def work(number):
        started.wait()
        if number == 0:
            raise failure
        while True:
            checkpoint()

    with pytest.raises(failure):
        concurrently(work, range(3))


def test_cancelling_a_task_stops_its_thread():
    started, stopped = threading.Event(), threading.Event()

    def work():
        started.set()
        try:
            while True:
                checkpoint()
        except Stopped:
            stopped.set()

    async def cancel():
        task = asyncio.create_task(off_loop(work))
        await asyncio.to_thread(started.wait)
        task.cancel()

    asyncio.run(cancel())
    assert stopped.wait(GIVE_UP_SECONDS)


def test_the_async_api_leaves_storage_to_other_threads(monkeypatch):
    threads = set()
    for name in ("info", "drafting", "open_read", "list_tree"):
        before_each_call(monkeypatch, name, lambda: threads.add(threading.current_thread()))
    Path("a").touch()

    async def use_everything():
        literal = await fnb.TypeEngine.to_literal(
            pd.DataFrame({"n": [1]}), pd.DataFrame, fnb.to_literal_type(pd.DataFrame)
        )
        wrapper = await fnb.TypeEngine.to_python_value(literal, fnb.DataFrame)
        await wrapper.open(pd.DataFrame).all()
        assert [len(chunk) async for chunk in await wrapper.iter()] == [1]
        await fnb.Dir(wrapper.uri).list_files()
        async with (await fnb.File.from_local("a")).open() as stream:
            await stream.read()

    asyncio.run(use_everything())
    assert threads
    assert threading.current_thread() not in threads


@pytest.mark.parametrize(("delay", "shown"), [(-1, True), (float("inf"), False)])
def test_only_slow_work_shows_a_bar(delay, shown, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", delay)
    Path("big.bin").write_bytes(b"x")
    fnb.to_literal(Path("big.bin"))
    assert ("Copying big.bin" in capsys.readouterr().err) == shown


def test_one_long_call_gets_a_bar_from_what_can_be_measured(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", -1)
    monkeypatch.setattr(progress, "_POLL_SECONDS", 0.001)
    was_measured = threading.Event()
    with progress.watching("Sinking", 10, "part", lambda: was_measured.set() or 7):
        assert was_measured.wait(GIVE_UP_SECONDS)
    assert "Sinking:  70%" in capsys.readouterr().err
