#!/usr/bin/env bash
# Builds a wheel for any Linux with glibc 2.28 or later, into the given folder or target/wheels.
set -euo pipefail
repository=$(realpath "$(dirname "$0")/..")
folder=$(realpath -m "${1:-$repository/target/wheels}")
cd "$repository"

# zig links against an old glibc's symbols, so the build needs no container.
tools=$repository/target/wheel-tools
python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --disable-pip-version-check maturin==1.17.3 ziglang==0.17.1

# A panic's message would otherwise hold the builder's own paths.
export CARGO_ENCODED_RUSTFLAGS=--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo
# maturin refuses the wheel if the program needs anything that its tag does not promise.
PATH=$tools/bin:$PATH maturin build --release --zig --compatibility manylinux_2_28 \
  --auditwheel check --target-dir target/manylinux --out "$folder"
