"""A proxy on loopback that makes a server seem far away, and counts what passes.

It runs in a process of its own, so that its work is not charged to the code being timed.
"""

import asyncio
import contextlib
import json
import re
import subprocess
import sys
from typing import NamedTuple

_REQUEST = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) (\S+) HTTP/1\.1\r\n")


class Traffic(NamedTuple):
    requests: list[str]  # such as "GET /bucket/key"
    received: int  # bytes from the server, headers included
    most_at_once: int


class Proxy:
    def __init__(self, process):
        self._process = process
        self.url = f"http://127.0.0.1:{int(process.stdout.readline())}"

    def traffic(self):
        """What has passed since the last call."""
        print(file=self._process.stdin, flush=True)
        return Traffic(*json.loads(self._process.stdout.readline()))


@contextlib.contextmanager
def slow_proxy(endpoint, delay=0.03):
    """Holds each request to the loopback `endpoint` for `delay` seconds."""
    command = [sys.executable, "-I", __file__, endpoint.rpartition(":")[2], str(delay)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            yield Proxy(process)
        finally:
            process.kill()


class _Relay:
    def __init__(self, port, delay):
        self.port, self.delay = port, delay
        self.requests, self.received, self.most_at_once, self.held = [], 0, 0, 0

    async def serve(self):
        server = await asyncio.start_server(self.connect, "127.0.0.1", 0, backlog=1024)
        print(server.sockets[0].getsockname()[1], flush=True)
        while await asyncio.to_thread(sys.stdin.readline):
            print(json.dumps([self.requests, self.received, self.most_at_once]), flush=True)
            self.requests, self.received, self.most_at_once = [], 0, 0

    async def connect(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self.port)
        await asyncio.gather(
            self.pump(from_client, to_server, self.hold),
            self.pump(from_server, to_client, self.count),
        )

    async def pump(self, source, sink, on_data):
        with contextlib.closing(sink), contextlib.suppress(OSError):
            while data := await source.read(2**20):
                await on_data(data)
                sink.write(data)
                await sink.drain()

    async def hold(self, data):
        if request := _REQUEST.match(data):
            self.requests.append(b" ".join(request.groups()).decode())
            self.held += 1
            self.most_at_once = max(self.most_at_once, self.held)
            await asyncio.sleep(self.delay)
            self.held -= 1

    async def count(self, data):
        self.received += len(data)


if __name__ == "__main__":
    asyncio.run(_Relay(int(sys.argv[1]), float(sys.argv[2])).serve())
