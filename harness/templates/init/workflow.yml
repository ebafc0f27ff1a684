name: hermes-sim
on: [push, pull_request]
permissions:
  contents: read
jobs:
  scenarios:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/hermes-sim
          key: hermes-sim-${{ hashFiles('hermes-sim.toml') }}
      # Without this, worlds fall back to light isolation.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # `CHECKOUT/ci/wheel.sh .github` builds a wheel of hermes-sim to commit.
      - run: pip install @SOURCE@
      - run: hermes-sim run --no-skip --html hermes-sim.html
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: hermes-sim
          path: hermes-sim.html
