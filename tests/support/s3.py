"""A real S3 server on loopback: MinIO if it is on PATH, otherwise moto's."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time

from support.offline import free_port

KEY, SECRET = "testing", "testingtesting"


def wait_for_port(port, process, seconds=90):
    deadline = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
            return
        time.sleep(0.1)
    raise RuntimeError(f"{process.args[0]} did not start")


@contextlib.contextmanager
def s3_server(folder):
    """Yields the endpoint's URL."""
    port = free_port()
    if minio := shutil.which("minio"):
        command = [minio, "server", "--quiet", "--address", f"127.0.0.1:{port}", str(folder)]
    else:
        command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    environment = os.environ | {
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, **quiet) as process:
        try:
            wait_for_port(port, process)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()
