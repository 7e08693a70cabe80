"""The examples that ``?`` shows do what they say."""

import subprocess
import sys

import flyte_nb as fnb

# In a process of its own, because examples register things.
RUNNER = """
import asyncio, collections, doctest, pathlib, sys, warnings
import pandas as pd
import flyte_nb as fnb
from flyte_nb import errors

known = {module.__name__: module for module in (asyncio, collections, warnings)}
known |= {"fnb": fnb, "pd": pd, "Path": pathlib.Path}
things = {name: thing for name, thing in vars(errors).items() if name.endswith("Error")}
things |= {name: getattr(fnb, name) for name in fnb.__all__ if name != "FlyteFile"}
runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
for name, thing in things.items():
    runner.run(doctest.DocTestParser().get_doctest(thing.__doc__ or "", known, name, None, 0))
sys.exit(runner.failures or not runner.tries)
"""


def test_examples_run():
    run = subprocess.run([sys.executable, "-c", RUNNER], text=True, capture_output=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_every_public_name_has_an_example():
    lacking = [name for name in fnb.__all__ if "Example" not in (getattr(fnb, name).__doc__ or "")]
    assert lacking == []
