# Builds a wheel and an npm package for each system, tries them there, and attaches them to a draft release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, os: linux, cpu: x64 }
          - { runner: ubuntu-22.04-arm, os: linux, cpu: arm64 }
          - { runner: macos-15-intel, os: darwin, cpu: x64 }
          - { runner: macos-15, os: darwin, cpu: arm64 }
          - { runner: windows-2022, os: win32, cpu: x64 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - run: rustup default 1.95.0

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist
          rust-toolchain: 1.95.0
          manylinux: "2_28"

      - name: Build the npm package
        env:
          SYSTEM: ${{ matrix.os }}
          CPU: ${{ matrix.cpu }}
          # The wheel's container may leave its folders to root.
          CARGO_TARGET_DIR: ${{ runner.temp }}/target
        run: |
          node squads-node/build.js
          npm pkg delete scripts
          npm pkg set "os[]=$SYSTEM" "cpu[]=$CPU"
          packed=$(npm pack --silent)
          mkdir packages
          mv "$packed" "packages/${packed%.tgz}-$SYSTEM-$CPU.tgz"
          cp dist/*.whl packages

      - name: Try both
        run: |
          python -m pip install packages/*.whl
          python examples/python/orchestrator.py
          mkdir "$RUNNER_TEMP/app"
          cp packages/*.tgz "$RUNNER_TEMP/app/squads.tgz"
          cd "$RUNNER_TEMP/app"
          npm init --yes
          npm install ./squads.tgz
          npx --no squads init
          npx --no squads run research/analyst --rehearse

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}-${{ matrix.cpu }}
          path: packages

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: packages
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --repo "$GITHUB_REPOSITORY" packages/*
        env:
          GH_TOKEN: ${{ github.token }}
