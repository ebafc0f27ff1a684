#!/usr/bin/env bash
# Runs a command, or else all the tests, where user namespaces are refused, as in default Docker.
set -euo pipefail
cd "$(dirname "$0")/.."
(($#)) || set -- cargo test -- --include-ignored
bwrap --dev-bind / / --unshare-user --disable-userns "$@"
