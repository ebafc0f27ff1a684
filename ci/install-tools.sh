#!/usr/bin/env bash
# Installs what the linters and the tests of outside tools need, on Debian or Ubuntu.
set -euo pipefail
cd "$(dirname "$0")/.."

declare -A packages=(
  [bwrap]=bubblewrap [chromium]=chromium [findmnt]=util-linux [git]=git [node]=nodejs [curl]=curl [openssl]=openssl
  [ps]=procps [shellcheck]=shellcheck [strace]=strace [systemd-detect-virt]=systemd
)
missing=()
for program in "${!packages[@]}"; do
  command -v "$program" >/dev/null || missing+=("${packages[$program]}")
done
if ((${#missing[@]})); then
  as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
fi

cargo nextest --version >/dev/null 2>&1 || cargo install --locked cargo-nextest
python3 -m venv target/linters
target/linters/bin/pip install --quiet ruff==0.17.8 mypy==2.5.0 humanize==4.12.3 pytest==9.2.0 \
  coverage==7.18.0
