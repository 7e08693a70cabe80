#!/usr/bin/env bash
# torch is the largest part by far. pip installs it, so that a CPU build which pip's own
# configuration points to is taken instead of the CUDA one.
set -euo pipefail
"$1/bin/python" -m ensurepip >/dev/null
"$1/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps --no-compile torch==2.13.0
