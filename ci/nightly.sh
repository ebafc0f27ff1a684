#!/usr/bin/env bash
# The checks that take hours. Each runs even if an earlier one has failed.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
status=0
ci/matrix.sh || status=1
ci/light.sh || status=1
ci/audit.sh || status=1
python3 ci/mutants --seed "$(date +%Y%m%d)" || status=1
# The other scripts build the wheel with wheel.sh, and never through pip.
python3 -m pip wheel --no-deps --wheel-dir target/pip-wheel . || status=1
exit $status
