#!/usr/bin/env bash
# usage: dist.sh IMAGE PLATFORM...
# Packs the last commit into dist/release, with the dist/install.yaml that was built for IMAGE.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
  echo "$1" >&2
  exit 1
}
sha256() { if command -v sha256sum >/dev/null; then sha256sum -- "$@"; else shasum -a 256 -- "$@"; fi; }

image=$1
shift
[[ $image =~ ^[-a-z0-9._/:@]+:[-A-Za-z0-9._]+$ ]] || fail "IMG must have a tag, as in IMG=example.com/sluice:v0.1.0"
[[ -z $(git status --porcelain) ]] || fail "A package holds one commit: commit or stash your changes first."

module=$(go list -m)
commit=$(git rev-parse HEAD)
release=$PWD/dist/release
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone --quiet --bare . "$work/git"

# download MODULE@REVISION puts it in a module cache of this run's own, and prints its version.
# The go command takes it from the clone, so version and checksum are those that users get from git.
download() (
  export GOMODCACHE=$work/cache GOFLAGS=-modcacherw GOPRIVATE=$module GONOPROXY=$module GOPROXY=off GIT_ALLOW_PROTOCOL=file
  export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$work/git.insteadOf GIT_CONFIG_VALUE_0=https://$module
  go -C "$work" mod download "$1" && go -C "$work" list -m -f '{{.Version}}' "$1"
)
version=$(download "$module@$commit")
download "$module/contrib/crossplane@$commit" >/dev/null
required=$(awk -v module="$module" '$1 == module && $2 ~ /^v/ {print $2}' contrib/crossplane/go.mod)
download "$module@$required" >/dev/null ||
  fail "contrib/crossplane/go.mod requires $module $required, which is no tag or commit here. See CONTRIBUTING.md."

package=$work/sluice-$version
mkdir -p "$package/modules"
git archive "$commit" LICENSE README.md CONTRIBUTING.md docs config examples \
  contrib/crossplane/config cmd/kubectl-sluice/kubectl_complete-sluice | tar -x -C "$package"
cp dist/install.yaml "$package"
cp -R "$work/cache/cache/download/${module%%/*}" "$package/modules"
find "$package/modules" \( -name '*.lock' -o -name '*.ziphash' \) -delete

git archive "$commit" charts | tar -x -C "$work"
chart=$work/charts/sluice
sed -e '/^#/d' -e "s/^version: .*/version: ${version#v}/" -e "s/^appVersion: .*/appVersion: \"${image##*:}\"/" \
  charts/sluice/Chart.yaml >"$chart/Chart.yaml"
sed "s|^  repository: .*|  repository: ${image%:*}|" charts/sluice/values.yaml >"$chart/values.yaml"
tar -czf "$package/sluice-chart.tgz" -C "$work/charts" sluice

rm -rf "$release"
mkdir -p "$release"
tar -czf "$release/sluice-$version.tar.gz" -C "$work" "sluice-$version"
cat >"$release/sluice.yaml" <<MANIFEST
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: sluice
spec:
  version: $version
  homepage: https://$module
  shortDescription: Show and change how hard controllers work
  description: |
    Shows what holds a Kubernetes controller back, advises on the fix, and changes
    its concurrency and rate limits while it runs. It works with operators that
    are built with the Sluice library.
  platforms:
MANIFEST
for platform in "$@"; do
  folder=$work/plugin/$platform
  mkdir -p "$folder"
  GOOS=${platform%/*} GOARCH=${platform#*/} go build -buildvcs=true -ldflags='-s -w' -o "$folder" ./cmd/kubectl-sluice
  program=$(ls "$folder")
  # A script, because krew refuses an archive that holds a symbolic link.
  [[ $platform == windows/* ]] || cp cmd/kubectl-sluice/kubectl_complete-sluice "$folder"
  cp LICENSE "$folder"
  archive=kubectl-sluice-$version-${platform/\//-}.tar.gz
  (cd "$folder" && tar -czf "$release/$archive" -- *)
  cat >>"$release/sluice.yaml" <<MANIFEST
    - selector:
        matchLabels: {os: ${platform%/*}, arch: ${platform#*/}}
      uri: https://$module/releases/download/$version/$archive
      sha256: "$(sha256 "$release/$archive" | cut -d ' ' -f 1)"
      bin: $program
MANIFEST
done

cd "$release"
sha256 *.tar.gz sluice.yaml >SHA256SUMS
cat SHA256SUMS
