"""The tasks of the first tutorial's workflow."""

import numpy as np
import pandas as pd


class Trend:
    def __init__(self, weights: np.ndarray) -> None:
        self.weights = weights

    def predict(self, week: int) -> float:
        return float(self.weights[0] + self.weights[1] * week / 52)


def collect(weeks: int) -> pd.DataFrame:
    week = np.arange(weeks)
    return pd.DataFrame({"week": week, "crates": 40 + week // 2 + week * 7 % 5})


def train(sales: pd.DataFrame, rate: float) -> tuple[Trend, np.ndarray]:
    """Gradient descent. Returns the model and the loss at each step."""
    x, y = sales.week.to_numpy() / 52, sales.crates.to_numpy()
    weights, losses = np.zeros(2), []
    with np.errstate(all="ignore"):
        for _ in range(600):
            error = weights[0] + weights[1] * x - y
            weights = weights - rate * np.array([error.mean(), (error * x).mean()])
            losses.append((error**2).mean())
        return Trend(weights.round(4)), np.array(losses, "float32")


def order(model: Trend, week: int) -> int:
    return round(model.predict(week))
