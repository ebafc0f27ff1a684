#!/usr/bin/env bash
# Runs the tests where user namespaces are refused, as they are in default Docker.
set -euo pipefail
cd "$(dirname "$0")/.."
bwrap --dev-bind / / --unshare-user --disable-userns cargo test "$@"
