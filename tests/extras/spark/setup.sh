#!/usr/bin/env bash
# Spark needs Java 17 or later. Only CI installs it: elsewhere the system is the developer's.
set -euo pipefail
command -v java >/dev/null && exit
if [ -z "${CI:-}" ]; then
  echo "The Spark tests need Java, such as Debian's default-jre-headless." >&2
  exit 1
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq default-jre-headless >/dev/null
