# Builds the wheels for a tag, and tests each one on the system that it is for.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  TOKENRY_PIN_EXTRAS: "1"

jobs:
  pure:
    name: Wheels without native code
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: >-
          pip wheel --no-deps --wheel-dir dist . ./tools ./adapters
          $(ls -d ./plugins/* | grep -v bpe_backend)
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-pure
          path: dist

  kernel:
    name: The kernel on ${{ matrix.os }}
    needs: pure
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: wheels-pure
          path: dist
      - uses: pypa/cibuildwheel@v3.2.1
        with:
          package-dir: plugins/bpe_backend
          output-dir: wheelhouse
        env:
          CIBW_BUILD: cp311-* cp312-* cp313-* cp314-* cp314t-*
          CIBW_SKIP: "*-musllinux_*"
          CIBW_ARCHS: auto64
          CIBW_BEFORE_ALL_LINUX: >-
            curl --proto =https -sSf https://sh.rustup.rs | sh -s -- -y --profile minimal
          # Asking for the native engine makes a kernel that failed to build fail the tests.
          CIBW_ENVIRONMENT: TOKENRY_BPE_ENGINE=native MACOSX_DEPLOYMENT_TARGET=11.0
          CIBW_ENVIRONMENT_LINUX: TOKENRY_BPE_ENGINE=native PATH=$HOME/.cargo/bin:$PATH
          CIBW_BEFORE_TEST: >-
            pip install --find-links {project}/dist tokenry-tools==0.1.0+src
            tokenry-pretrained==0.1.0+src tokenry-inputs==0.1.0+src tokenry-chunks==0.1.0+src
            tokenry-training==0.1.0+src tokenry-chat==0.1.0+src tokenry-streams==0.1.0+src
          CIBW_TEST_REQUIRES: pytest numpy
          CIBW_TEST_COMMAND: pytest --noconftest {project}/tests/platforms
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse
