#!/usr/bin/env bash
# Runs the formatters and linters on all code.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/target/linters/bin:$PATH

cargo fmt --check
rustfmt --check --edition 2024 docs/example/tests/*.rs
cargo clippy --locked --all-targets -- -D warnings
ruff check
ruff format --check
mypy --strict harness/bridge harness/benches harness/observer harness/python harness/src docs/example/*.py
mypy --strict ci/mutants
shellcheck .ci/run ci/*.sh harness/templates/init/*.sh
