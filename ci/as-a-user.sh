#!/usr/bin/env bash
# Tries hermes-sim from outside its checkout: as a dev-dependency, installed from git, and packaged.
set -euo pipefail
cd "$(dirname "$0")/.."
repository=$PWD
# With the checkout's folder and debug setting, the dependencies that it has built are not built again.
export CARGO_TARGET_DIR=$repository/target CARGO_PROFILE_DEV_DEBUG=line-tables-only
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cp Cargo.lock docs/example/
(cd docs/example && cargo clippy --tests -- -D warnings && cargo test && cargo nextest run)

rm -f "$CARGO_TARGET_DIR"/package/hermes-sim-*.crate
cargo package --locked --allow-dirty --no-verify
tar -xzf "$CARGO_TARGET_DIR"/package/hermes-sim-*.crate -C "$scratch"
cargo install --locked --debug --root "$scratch/packaged" --path "$scratch"/hermes-sim-*/
cargo install --locked --debug --root "$scratch/git" --git "file://$repository" hermes-sim

mkdir "$scratch/empty"
git archive HEAD docs/example | tar -x -C "$scratch/empty"
cd "$scratch/empty"
for install in packaged git; do
  # The hosts' marker files are dotfiles, which are easily left behind.
  "../$install/bin/hermes-sim" run hosts memory/loader
  "../$install/bin/hermes-sim" list findings | diff - "$repository/docs/findings.md"
  "../$install/bin/hermes-sim" examine docs/example
done
