#!/usr/bin/env bash
# Writes the hashed lock of each Hermes release named, with the SDKs that scenarios need. Needs uv.
set -euo pipefail
cd "$(dirname "$0")/.."
for release in "$@"; do
  printf 'hermes-agent[acp,honcho,mcp,sms]==%s\npython-telegram-bot==22.6\n' "$release" |
    uv pip compile - --quiet --universal --python-version 3.11 --only-binary :all: \
      --generate-hashes --no-header --no-annotate --output-file "harness/locks/$release.txt"
done
