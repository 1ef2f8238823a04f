#!/usr/bin/env bash
# usage: apidiff.sh BASE MODULE_FOLDER...
# Fails if the work tree breaks a program that was written against the Go API of the commit BASE.
set -euo pipefail
cd "$(dirname "$0")/.."
apidiff=$PWD/bin/apidiff

base=$(git rev-parse --quiet --verify "${1:-}^{commit}") || {
  echo "BASE must name a commit, as in: make apidiff BASE=origin/main" >&2
  exit 2
}
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/base"
git archive "$base" | tar -x -C "$work/base"

# describe FOLDER FILE writes the API of the module in the folder.
describe() (
  if [[ $module == */contrib/crossplane ]]; then
    # Its API has Crossplane's types, which move between versions, so both sides are built on the same.
    GOFLAGS="$(go env GOFLAGS) -mod=mod -modfile=$(hack/newest.sh "$1" "$2.module")"
    export GOFLAGS
  fi
  cd "$1" && "$apidiff" -m -w "$2" "$module"
)

status=0
for folder in "$@"; do
  module=$(go -C "$folder" list -m)
  if [[ ! -f $work/base/$folder/go.mod ]]; then
    echo "$module: new since ${base:0:12}"
    continue
  fi
  describe "$work/base/$folder" "$work/old"
  describe "$folder" "$work/new"
  # apidiff exits with 0 whatever it finds.
  "$apidiff" -m -incompatible "$work/old" "$work/new" >"$work/report" 2>"$work/log" || { cat "$work/log" >&2; exit 2; }
  # No user can name a type under internal/, so its package may move to another folder there.
  sed -E -i "s#$module/internal/([a-z]+/)*##g; /: changed from (.*) to \1\$/d" "$work/report"
  # The examples are to be copied, and the tests to be run. Neither is imported.
  if grep -Ev "^- (\./|package $module/)(examples|test)/" "$work/report"; then
    echo "$module: these changes break users of ${base:0:12}; keep the old names beside the new" >&2
    status=1
  else
    echo "$module: compatible with ${base:0:12}"
  fi
done
exit $status
