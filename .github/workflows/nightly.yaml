name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        target: [test-all, test-install, soak, docker-build]
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade test and the package need earlier commits.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: contrib/crossplane/test/go.mod
          cache-dependency-path: "**/go.sum"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Let buildah run without root
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: make ${{ matrix.target }}
