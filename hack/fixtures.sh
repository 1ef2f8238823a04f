#!/usr/bin/env bash
# usage: fixtures.sh BASE
# Fails if a stored-object fixture of the commit BASE has been edited or removed. Those files stand for
# what users have stored, so a schema that needs them changed would break users too.
set -euo pipefail
cd "$(dirname "$0")/.."

# BASE may keep the fixtures in another folder of test/.
released=$(git ls-tree -r -d --name-only "$1" test | grep '/schema/testdata$')
changed=$(git diff --name-only --no-renames --diff-filter=a "$1:$released" "HEAD:test/integration/schema/testdata")
if [[ -n $changed ]]; then
  printf 'Restore these fixtures from %s, and put new fields in new files:\n%s\n' "$1" "$changed" >&2
  exit 1
fi
echo "The stored-object fixtures of $1 are unchanged"
