#!/usr/bin/env bash
# Azure's emulator is Microsoft's npm package.
set -euo pipefail
npm install --global --prefix "$1" --silent --no-audit --no-fund --ignore-scripts azurite@3.35
