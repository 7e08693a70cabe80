"""Small classes that many tests convert."""

import enum
from dataclasses import dataclass


class Tide(enum.Enum):
    EBB = "falling"
    FLOOD = "rising"


class Swapped(enum.Enum):
    """Each name is the other's value."""

    LEFT = "RIGHT"
    RIGHT = "LEFT"


class Gear(enum.IntEnum):
    NEUTRAL = 0
    HIGH = 2


# Two records of one shape.
@dataclass(unsafe_hash=True)
class Adam:
    rate: float


@dataclass(unsafe_hash=True)
class Sgd:
    rate: float
