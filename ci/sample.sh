#!/usr/bin/env bash
# A fixed sample of each part of nightly.sh, so that none of them breaks unnoticed.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo build --locked --release
sim=target/release/hermes-sim

$sim run --hermes 0.13.0 --hermes 0.16.0 --no-skip --shard 9/25
ci/light.sh cargo test --test suite -- --include-ignored isolation:: tap:: checkpoints:: command_line::
ci/light.sh $sim run --shard 5/12
ci/light.sh $sim run audit/written-in-place
ci/audit.sh --case pairing-revoke
python3 ci/mutants --module tools.threat_patterns --count 4 --most-runs 5 --at-least 1 scanners
