#!/usr/bin/env bash
# The catalogue and the properties on every release.
# Arguments go to `run`, such as `--shard 1/4` or `--html matrix.html`.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo run --locked --release -- run --hermes all --no-skip "$@"
cargo run --locked --release -- check --hermes all
