#!/usr/bin/env bash
# Installs the skilled that this action came with, where it disturbs no other Python.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$GITHUB_ACTION_PATH/lines.sh"

words=("$(cd "$GITHUB_ACTION_PATH/../.." && pwd)")
add_lines "$PACKAGES"
venv=$(mktemp -d "$RUNNER_TEMP/skilled-venv-XXXXXX")
# -P: a venv.py or pip.py in the repository is not the module that is meant.
"$PYTHON" -P -m venv --without-pip "$venv"
"$PYTHON" -P -m pip --python "$venv/bin/python" install --quiet --disable-pip-version-check --no-compile "${words[@]}"
echo "python=$venv/bin/python" >>"$GITHUB_OUTPUT"
