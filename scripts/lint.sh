#!/usr/bin/env bash
# Checks the Python: ruff on everything; mypy and import-linter on a mirror of the installed
# tree, because neither can follow the package-dir mapping.
set -euo pipefail
cd "$(dirname "$0")/.."
bin=$PWD/.venv/bin
"$bin/ruff" check .
"$bin/ruff" format --check .

mirror=build/mirror
rm -rf "$mirror/sharesmith"
mkdir -p "$mirror"
cp -R sharesmith "$mirror/"
rm -f "$mirror"/sharesmith/*.so
for stage in share_gen masked_rtl masked_c verify traces tvla; do
    cp -R "$stage" "$mirror/sharesmith/_$stage"
done
cd "$mirror"
"$bin/lint-imports" ../../pyproject.toml --no-cache --no-logo
"$bin/mypy" --config-file ../../pyproject.toml sharesmith
