#!/usr/bin/env bash
# Prints the path of helm, lua, buildah or a linter, and installs it from conda-forge if need be.
# Without micromamba, one on PATH serves.
set -euo pipefail

tool=${1:-}
case $tool in
helm) packages=(kubernetes-helm=4.2.0) ;;
lua) packages=(lua=5.1.5) ;; # The language version that Argo CD embeds.
buildah) packages=(buildah=1.43.0 netavark) ;;
actionlint) packages=(actionlint=1.7.12) ;;
golangci-lint) packages=(golangci-lint=2.12.2) ;;
*)
  echo "usage: $0 helm|lua|buildah|actionlint|golangci-lint" >&2
  exit 2
  ;;
esac
prefix=$(cd "$(dirname "$0")/.." && pwd)/bin/conda/$tool

if [[ ! -x $prefix/bin/$tool ]] && command -v micromamba >/dev/null; then
  echo "Installing ${packages[*]} with micromamba" >&2
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" >&2 || true
fi
PATH=$prefix/bin:$PATH command -v "$tool" || {
  echo "Could not find or install $tool. Put it on PATH, or install micromamba so that it can come from conda-forge." >&2
  exit 1
}
