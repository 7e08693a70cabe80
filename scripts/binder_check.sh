#!/usr/bin/env bash
# All of Binder's build that can be checked without a Docker engine, on a clone of HEAD.
set -euo pipefail
command -v micromamba >/dev/null || { echo "binder-check needs micromamba on PATH" >&2; exit 1; }

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git clone --quiet . "$scratch/clone"
cd "$scratch/clone"

repo2docker --no-build --user-id 1000 --user-name jovyan . >"$scratch/Dockerfile"
grep --quiet binder/postBuild "$scratch/Dockerfile"

micromamba create --yes --quiet --prefix "$scratch/env" --file binder/environment.yml
export PATH="$scratch/env/bin:$PATH" JUPYTER_CONFIG_DIR="$scratch/config"
binder/postBuild

jupyter labextension list 2>&1 | grep 'flyte-nb.*enabled.*OK'
jupyter lab workspaces export | grep --quiet 01_a_failed_run
jupyter execute notebooks/*.ipynb
echo "Binder's configuration works as far as it can be checked without building the image."
