#!/usr/bin/env bash
# Installs the last commit with `cargo install --git`, outside the checkout, and runs a new project with that binary.
# It compiles the whole host. CARGO_TARGET_DIR may name, by its whole path, a folder whose dependencies are reused.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH

# Cargo would take a host that was built there from any other commit as fresh.
rm -rf "${CARGO_TARGET_DIR:-$work}"/release/.fingerprint/polybolt-*
cargo install --locked --git "file://$root" --rev "$(git -C "$root" rev-parse HEAD)" --root installed polybolt
installed/bin/polybolt new words --lang python
installed/bin/polybolt run words/topology.yaml >words.jsonl
grep --fixed-strings '{"word":"fox"}' words.jsonl
