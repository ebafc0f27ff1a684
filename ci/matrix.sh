#!/usr/bin/env bash
# The catalogue and the properties on every release, and the tests that are too slow for `cargo test`.
# Arguments go to `run`, such as `--shard 1/4` or `--html matrix.html`.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo run --locked --release -- run --hermes all --no-skip "$@"
cargo run --locked --release -- check --hermes all
cargo test --locked --lib --test suite -- --ignored --nocapture
