#!/usr/bin/env bash
# usage: newest.sh [MODULE_FOLDER [COPY_FOLDER]]
# Prints the path of a copy of the module's go.mod that names the newest supported versions, for go -modfile.
# go.mod itself stays on the oldest, so that importing Sluice forces no upgrade.
set -euo pipefail
cd "$(dirname "$0")/.."

# Every module gets them all, so that they share one build of the Kubernetes libraries.
newest=(
  sigs.k8s.io/controller-runtime@v0.25.3
  github.com/crossplane/crossplane-runtime/v2@v2.5.0
  github.com/crossplane/crossplane/apis/v2@v2.5.0
  github.com/crossplane/upjet/v2@v2.5.1
)

folder=${1:-.}
copy=${2:-$PWD/bin/newest/$folder}
mkdir -p "$copy"
cp "$folder/go.mod" "$folder/go.sum" "$copy"
go -C "$folder" get -modfile="$copy/go.mod" "${newest[@]}" 2> >(grep -v -e '^go: upgraded' -e '^go: added' >&2)
realpath "$copy/go.mod"
