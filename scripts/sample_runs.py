"""Saves three days of a real Flyte 1 workflow as the first tutorial's ``notebooks/runs``."""

import os
import shutil
from pathlib import Path

from support import offline
from support.captured import playback

import flyte_nb as fnb

FOLDER = Path(__file__).parent.parent / "notebooks" / "runs"

offline.stay_on_this_machine()
with playback.serving() as servers:
    from flytekit import FlyteRemote
    from flytekit.configuration import Config

    os.environ["FLYTE_AWS_ENDPOINT"] = servers.s3
    config = Config.for_endpoint(servers.flyte1, insecure=True)
    remote = FlyteRemote(config, "fish", "development")
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name in ("season-1", "season-2", "season-3"):
        print(fnb.open_run(name, remote=remote).save(FOLDER / f"{name}.zip"))
