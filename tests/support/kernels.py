"""A real kernel to run cells in."""

import contextlib

from jupyter_client.manager import start_new_kernel


class Kernel:
    def __init__(self, client):
        self.client = client

    def outputs(self, code):
        messages = []
        reply = self.client.execute_interactive(code, output_hook=messages.append, timeout=120)
        self.reply = reply["content"]
        return [m["content"] for m in messages if m["msg_type"] not in ("status", "execute_input")]

    def shown(self, code):
        outputs = self.outputs(code)
        assert self.reply["status"] == "ok", outputs
        return outputs[-1]["data"]

    def value(self, code):
        return self.shown(code)["text/plain"]

    def mistake(self, code):
        said = "".join(output["text"] for output in self.outputs(code))  # a traceback has no text
        assert self.reply["status"] == "error"
        return said.removeprefix("UsageError: ").strip()

    def completed(self, typed):
        """What the text before the cursor, which is at ‸ or the end, would become."""
        cursor = typed.find("‸") if "‸" in typed else len(typed)
        reply = self.client.complete(typed.replace("‸", ""), cursor, reply=True)["content"]
        return [typed[: reply["cursor_start"]] + match for match in reply["matches"]]


@contextlib.contextmanager
def kernel_in(folder):
    manager, client = start_new_kernel(cwd=str(folder))
    try:
        yield Kernel(client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
