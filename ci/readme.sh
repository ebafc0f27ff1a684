#!/usr/bin/env bash
# Runs the README's commands, but for those that build or run the whole catalogue, as `cargo test` has.
# as-a-python-user.sh runs `init`.
set -euo pipefail
cd "$(dirname "$0")/.."
repository=$PWD
cargo build --locked --release
PATH=$repository/target/release:$PATH

grep '^cargo run ' README.md | bash -ex
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
grep '^hermes-sim ' "$repository/README.md" | grep -v -e '--hermes [~./]' -e '^hermes-sim init' | bash -ex
