#!/usr/bin/env bash
# Runs the README's first command, and follows each page of the manual that has commands.
# as-a-python-user.sh has the tutorial, and the suite has the scenarios that stand alone.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo build --locked --release
PATH=$PWD/target/release:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

grep '^cargo run ' README.md | bash -ex >"$scratch/output"
awk '/^```/ { inside = 0 } inside; /^```text/ { inside = 1 }' README.md >"$scratch/shown"
grep -Fxf "$scratch/shown" "$scratch/output" | diff "$scratch/shown" -
awk '/^```/ { inside = 0 } inside; /^```rust/ { inside = 1 }' docs/pytest.md |
  diff - docs/example/tests/scenarios.rs

# The reader gets a home of their own, where no package index is set up. So install first.
hermes-sim exec --hermes 0.16.0 true
packages=$(hermes-sim exec -- python -c 'import site; print(site.getsitepackages()[0])')
export HOME=$scratch/home HERMES_SIM_CACHE=$scratch/cache
unset HERMES_HOME "${!GIT_@}"
mkdir -p "$HOME/.hermes/profiles/work" "$HOME/src/hermes-agent" "$HERMES_SIM_CACHE"
ln -s "$(realpath "$packages/../../../..")" "$HERMES_SIM_CACHE/releases"

# The newest wheel's top-level modules stand in for the reader's checkout, and for upstream.
export HERMES_SIM_UPSTREAM=$HOME/src/hermes-agent
cp -r "$packages"/{hermes_*.py,utils.py,hermes_cli} "$HERMES_SIM_UPSTREAM"
(
  cd "$HERMES_SIM_UPSTREAM"
  git init --quiet --initial-branch main
  git add -- '*.py'
  git -c user.name=reader -c user.email=reader@example.com commit --quiet --message Hermes
)

grep -lx '```console' docs/*.md | grep -v tutorial.md | xargs -n 1 ci/tutorial.sh
