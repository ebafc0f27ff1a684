#!/usr/bin/env bash
# Holds Hermes's own commands against every rule. Arguments go to `run`, such as `--hermes git:main`.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo run --locked --release -- run ./ci/audit "$@"
