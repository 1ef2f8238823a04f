name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          # The API check and the package need earlier commits.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          # The tests and the tools need a newer Go than the library does.
          go-version-file: contrib/crossplane/test/go.mod
          cache-dependency-path: "**/go.sum"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Let buildah run without root
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - name: Build and run the image on the real base image
        run: make test-image ARGS=-pull
      - if: github.event_name == 'pull_request'
        run: make apidiff BASE="origin/$GITHUB_BASE_REF"
