#!/usr/bin/env bash
# Builds the wheel, and tries it as a plugin's author would: in a new virtualenv, with no Rust.
set -euo pipefail
cd "$(dirname "$0")/.."
repository=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

python3 -m venv "$scratch/venv"
ci/wheel.sh "$scratch"
PATH=$scratch/venv/bin:/usr/bin:/bin:$(dirname "$(realpath "$scratch/venv/bin/python3")")
pip install --quiet "$scratch"/hermes_sim-*-manylinux_2_28_*.whl pytest-xdist==3.9.0
[[ $(hermes-sim --version) == "hermes-sim $(python -c 'import importlib.metadata as m; print(m.version("hermes-sim"))')" ]]

mkdir "$scratch/greeter"
cd "$scratch/greeter"
echo 'name: greeter' >plugin.yaml
cat >__init__.py <<'PYTHON'
def register(ctx):
    schema = {"name": "greet", "description": "Greets.", "parameters": {"type": "object", "properties": {}}}
    ctx.register_tool(name="greet", toolset="greeter", schema=schema, handler=lambda args, **_: '"hello"')
PYTHON
hermes-sim init
pytest
echo 'raise RuntimeError("the greeter is broken")' >>__init__.py
if pytest >"$scratch/output"; then
  echo "pytest passed a plugin that does not load" >&2
  exit 1
fi
grep 'the greeter is broken' "$scratch/output"

"$repository/ci/tutorial.sh"

mkdir "$scratch/tests"
cd "$scratch/tests"
cp "$repository"/harness/tests/python/*.py .
awk '/^```/ { inside = 0 } inside; /^```python/ { inside = 1 }' "$repository/docs/pytest.md" >test_docs.py
pytest test_docs.py
pytest -n 4
