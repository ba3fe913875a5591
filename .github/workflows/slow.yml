# Runs the slow tests each night, with the vendors' newest commands.
name: slow

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    # Later images keep an ordinary user from making namespaces.
    runs-on: ubuntu-22.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup default 1.95.0
      - run: sudo apt-get update && sudo apt-get install -y bubblewrap strace libfaketime iproute2
      - run: scripts/test-slow
