"""A run's outputs with one value for each kind of preview."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from PIL import Image, ImageDraw

import flyte_nb as fnb

# By torch, joblib, scikit-learn and safetensors: see tests/extras/ml/library_files.py.
WRITTEN = Path(__file__).parents[1] / "view/written"
REPORT = """<!doctype html><title>Evaluation</title><style>h1 {color: teal}</style>
<h1>Evaluation</h1><p id="said">Scripts have not run.</p>
<table border="1"><tr><th>model<th>error<tr><td>forest<td>0.41</table>
<script>said.textContent = "Scripts have run."</script>"""


@dataclasses.dataclass
class Optimiser:
    name: str
    lr: float


@dataclasses.dataclass
class Trial:
    seed: int
    optimiser: Optimiser
    layers: list[int]
    score: float


def trials(count):
    return [
        Trial(n, Optimiser(["adam", "sgd"][n % 2], 10.0 ** -(n % 4)), [8, n], n * 37 % 101 / 100)
        for n in range(count)
    ]


def loss_curve(count=100_000):
    """With one spike, and one gap."""
    noise = np.random.default_rng(0).normal(0, 0.02, count)
    loss = 2 * np.exp(-np.linspace(0, 5, count)) + 0.2 + noise
    loss[count * 6 // 10], loss[count * 8 // 10 : count * 83 // 100] = 3.5, np.nan
    return loss.tolist()


def drawing(number, size=(320, 240)):
    image = Image.new("RGB", size, (240, 240 - 15 * number, 200))
    circle = (size[0] / 2, size[1] / 2, size[1] / 3)
    ImageDraw.Draw(image).regular_polygon(circle, 3 + number, fill=(30, 90, 160))
    return image


def write_all(folder):
    """The values, whose files are in the folder."""
    (folder / "samples/logs").mkdir(parents=True)
    for number in range(10):
        drawing(number).save(folder / f"samples/shape_{number + 1}.png")
    (folder / "samples/logs/worker.log").write_text("started\nstopped\n")
    (folder / "samples/labels.csv").write_text("file,corners\nshape_1.png,3\nshape_2.png,4\n")
    y, x = np.mgrid[-3:3:120j, -4:4:160j]
    field = np.stack([np.sin(x * k) * np.cos(y) for k in (1, 2, 3)] * 2).astype("f4")
    field[0, 40:46, 100:110] = np.nan
    np.save(folder / "field.npy", field)
    pd.DataFrame({"station": ["Zoo", "Harbour", "Zoo"], "km": [2.5, 0.75, 11.0]}).to_csv(
        folder / "trips.csv.gz", index=False
    )
    settings = {"data": {"path": "s3://bucket/raw", "split": [0.8, 0.2]}, "resume": None}
    (folder / "settings.json").write_text(json.dumps(settings))
    (folder / "settings.yaml").write_text(yaml.safe_dump(settings))
    (folder / "train.log").write_text(
        "".join(f"step {n} loss {9 / n:.5f}\n" for n in range(1, 20_001))
    )
    (folder / "report.html").write_text(REPORT)
    drawing(2, (1200, 800)).save(folder / "photo.jpg")
    for name in ("checkpoint.pt", "module-zip.pt", "pipeline.joblib"):
        shutil.copy(WRITTEN / name, folder)
    files = {
        "array": "field.npy",
        "checkpoint": "checkpoint.pt",
        "module": "module-zip.pt",
        "pipeline": "pipeline.joblib",
        "table": "trips.csv.gz",
        "json": "settings.json",
        "yaml": "settings.yaml",
        "log": "train.log",
        "image": "photo.jpg",
        "report": "report.html",
    }
    return {
        **{name: fnb.File(folder / file) for name, file in files.items()},
        "folder": fnb.Dir(folder / "samples"),
        "trials": trials(500),
        "loss": loss_curve(),
        "importance": {"km": 0.42, "hour": 0.25, "rain": -0.11, "member": 0.08, "station": 0.3},
    }
