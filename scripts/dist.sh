#!/usr/bin/env bash
# scripts/dist.sh BINARY FOLDER: builds every package into FOLDER, around a binary that is built already.
set -euo pipefail

binary=$(realpath "$1")
mkdir -p "$2"
out=$(realpath "$2")
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

version=$("$binary" --version | cut -d ' ' -f 2)
# Not manylinux: the binary uses the system's OpenSSL and zlib.
tag=py3-none-$(python -c 'import sysconfig; print(sysconfig.get_platform().replace("-", "_").replace(".", "_"))')

# The adapters are built from a copy, so that nothing stale gets in and nothing is left behind.
tar --create --exclude={bin,obj,build,__pycache__,'*.egg-info'} adapters | tar --extract --directory "$work"

strip -o "$out/polybolt" "$binary"

wheel=$work/wheel/polybolt_bin-$version
mkdir -p "$wheel.data/scripts" "$wheel.dist-info"
cp "$out/polybolt" "$wheel.data/scripts/"
cat >"$wheel.dist-info/METADATA" <<METADATA
Metadata-Version: 2.1
Name: polybolt-bin
Version: $version
Summary: The polybolt host, which runs Storm-style topologies over Kafka
METADATA
cat >"$wheel.dist-info/WHEEL" <<WHEEL
Wheel-Version: 1.0
Generator: polybolt
Root-Is-Purelib: false
Tag: $tag
WHEEL

python -m wheel pack --dest-dir "$out" "$work/wheel"
python -m build --quiet --wheel --outdir "$out" "$work/adapters/python"
gem build --quiet -C "$work/adapters/ruby" polybolt.gemspec --output "$out/polybolt-$version.gem"
dotnet pack --verbosity quiet -p:RunAnalyzers=false --output "$out" "$work/adapters/dotnet/Polybolt"
ls "$out"
