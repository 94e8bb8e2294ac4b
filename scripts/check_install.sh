#!/bin/sh
# Installs the project into a new environment, from a built "wheel" or from its "git" URL, and
# runs the demo there from an empty folder.
set -eu
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"${PYTHON:-python3}" -m venv environment
if [ "$1" = wheel ]; then
    environment/bin/pip wheel -q --no-deps -w wheels "$project"
    environment/bin/pip install -q --no-compile wheels/mcflearn-*.whl
else
    environment/bin/pip install -q --no-compile "git+file://$project"
fi
mkdir empty && cd empty
../environment/bin/mcflearn --help >/dev/null
../environment/bin/python "$project/examples/demo.py"
