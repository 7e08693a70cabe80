"""Listing and reading small files in S3, by either client."""

import datetime as dt
import hashlib
import signal
import threading

import pytest
from support.proxy import slow_proxy
from support.s3 import KEY, SECRET

import flyte_nb as fnb
from flyte_nb.concurrency.threads import concurrently
from flyte_nb.storage.store import Entry, list_files, read_bytes, read_span, scan

NAMES = ["a/inputs.pb", "a/two words/é%41+.pb"]


def fill(s3, folder):
    s3.pipe({f"{folder}/{name}": b"abc" for name in NAMES} | {f"{folder}2/other.pb": b""})


def sizes(folder):
    return {name: stamp.size for name, stamp in list_files(folder).items()}


@pytest.mark.parametrize("name", ["run", "my run [1]"])
def test_just_the_folders_own_files_are_listed(bucket, s3, name):
    fill(s3, folder := f"{bucket}/{name}")
    assert (sizes(folder), sizes(f"{bucket}/nothing")) == (dict.fromkeys(NAMES, 3), {})


def test_the_users_endpoint_and_keys_win_and_botocore_sends_nothing(
    bucket, s3, s3_endpoint, monkeypatch
):
    import s3fs

    fill(s3, folder := f"{bucket}/run")
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", s3_endpoint)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "of another account")
    monkeypatch.delattr(s3fs.S3FileSystem, "_call_s3")
    with slow_proxy(s3_endpoint, 0) as proxy:
        fnb.configure(storage_options={"endpoint_url": proxy.url, "key": KEY, "secret": SECRET})
        assert (sizes(folder), len(proxy.traffic().requests)) == (dict.fromkeys(NAMES, 3), 1)
        entry = Entry(f"{folder}/{NAMES[0]}", NAMES[0], 3)
        assert read_bytes(entry) == b"abc"
        assert read_span(entry._replace(version=hashlib.md5(b"abc").hexdigest()), 1, 3) == b"bc"


def test_keys_are_asked_for_again_once_they_are_old(bucket, s3, s3_endpoint, monkeypatch):
    from aiobotocore.credentials import AioCredentials

    fill(s3, folder := f"{bucket}/run")
    monkeypatch.setattr("flyte_nb.storage.s3._KEYS_KEPT", dt.timedelta(0))
    asked, frozen = [], AioCredentials.get_frozen_credentials
    monkeypatch.setattr(
        AioCredentials, "get_frozen_credentials", lambda self: asked.append(self) or frozen(self)
    )
    with slow_proxy(s3_endpoint, 0) as proxy:
        fnb.configure(storage_options={"endpoint_url": proxy.url, "key": KEY, "secret": SECRET})
        assert sizes(folder) == sizes(folder) == dict.fromkeys(NAMES, 3)
        assert len(asked) == len(proxy.traffic().requests) == 2


def test_what_obstore_refuses_is_left_to_s3fs(bucket, s3, monkeypatch):
    monkeypatch.setattr("flyte_nb.storage.s3._refused_by_obstore", set())
    with pytest.raises(FileNotFoundError, match="does not exist"):
        list_files(f"{bucket}-gone/run")
    fill(s3, folder := f"{bucket}/run")
    assert sizes(folder) == dict.fromkeys(NAMES, 3)


def read_two(folder):
    concurrently(read_bytes, [Entry(f"{folder}/{name}", name, 3) for name in "ab"])


@pytest.mark.parametrize("work", [list_files, read_two])
def test_an_interrupt_does_not_wait_for_the_server(bucket, s3_endpoint, interruptible, work):
    def interrupt_once_asked():
        while not proxy.traffic().requests:
            pass
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    def work_until_interrupted():
        threading.Thread(target=interrupt_once_asked, daemon=True).start()
        work(f"{bucket}/run")

    with slow_proxy(s3_endpoint, delay=3600) as proxy:
        fnb.configure(storage_options={"endpoint_url": proxy.url, "key": KEY, "secret": SECRET})
        with pytest.raises(KeyboardInterrupt):
            work_until_interrupted()


def test_pages_are_followed_and_markers_are_folders(bucket, s3, monkeypatch):
    monkeypatch.setattr("flyte_nb.storage.s3._PAGE", 2)
    for key in ("d/", "d/a", "d/b", "d/empty/", "d/full/", "d/full/c", "d2"):
        s3.call_s3("put_object", Bucket=bucket.removeprefix("s3://"), Key=key, Body=b"")

    def kinds(**options):
        return {name: item.is_dir for name, item in scan(f"{bucket}/d", **options).items()}

    assert kinds() == {"a": False, "b": False, "empty": True, "full": True}
    assert kinds(recursive=True) == {"a": False, "b": False, "empty": True, "full/c": False}
    assert len(kinds(enough=3)) == 3
    assert scan(f"{bucket}/d/empty") == scan(f"{bucket}/gone", recursive=True) == {}
    with pytest.raises(FileNotFoundError):
        scan(f"{bucket}/gone")
