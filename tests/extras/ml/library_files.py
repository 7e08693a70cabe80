"""Files as the real libraries write them."""

import pickle
import sys
from pathlib import Path

import joblib
import numpy as np
import safetensors.torch
import torch
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

DTYPES = [
    *(torch.bool, torch.uint8, torch.int16, torch.int64, torch.uint32, torch.complex64),
    *(torch.float16, torch.bfloat16, torch.float64, torch.float8_e4m3fn, torch.float8_e5m2),
]
TORCH_WRITERS = {
    "zip.pt": torch.save,
    "legacy.pt": lambda value, path: torch.save(value, path, _use_new_zipfile_serialization=False),
    "plain.pkl": lambda value, path: path.write_bytes(pickle.dumps(value)),
    "job.joblib": joblib.dump,
}


def network():
    """Its last two layers share a weight."""
    torch.manual_seed(0)
    layers = [torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.ReLU()]
    model = torch.nn.Sequential(*layers, torch.nn.Linear(8, 8), torch.nn.Linear(8, 8))
    model[4].weight = model[3].weight
    return model


def pipeline():
    rng = np.random.default_rng(0)
    scale = ColumnTransformer([("numbers", StandardScaler(), [0, 1])])
    steps = Pipeline([("scale", scale), ("classify", LogisticRegression(C=0.25))])
    return steps.fit(rng.normal(size=(40, 3)), np.arange(40) % 2)


def write_all(folder):
    model = network()
    optimiser = torch.optim.Adam(model.parameters())
    model(torch.ones(2, 4)).sum().backward()
    optimiser.step()
    checkpoint = {"model": model.state_dict(), "optimiser": optimiser.state_dict(), "epoch": 3}
    for name, write in TORCH_WRITERS.items():
        write(model, folder / f"module-{name}")
        write(model.state_dict(), folder / f"state-{name}")
    torch.save(checkpoint, folder / "checkpoint.pt")
    torch.save(torch.tensor([[0.5, torch.nan], [-2, torch.inf]]).bfloat16(), folder / "tensor.pt")
    safetensors.torch.save_model(model, folder / "model.safetensors")
    joblib.dump(pipeline(), folder / "pipeline.joblib")
    joblib.dump(pipeline(), folder / "packed.joblib", compress=3)
    (folder / "pipeline.pkl").write_bytes(pickle.dumps(pipeline()))
    forest = RandomForestClassifier(3, max_depth=2).fit(np.eye(4), ["a", "b", "a", "b"])
    joblib.dump(forest, folder / "forest.joblib")
    joblib.dump(LogisticRegression(), folder / "unfitted.joblib")


if __name__ == "__main__":  # how tests/view/written was made
    write_all(Path(sys.argv[1]))
