#!/usr/bin/env bash
# Fuzzes the decoders on stable Rust: fuzz/run.sh [SECONDS_EACH [TARGET...]]
# An input that fails is saved under fuzz/artifacts/.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-30}
targets=("${@:2}")
PATH=$PWD/.tools/bin:$PATH
command -v cargo-fuzz >/dev/null || cargo install cargo-fuzz --locked --version 0.13.2 --root .tools
[[ ${#targets[@]} -gt 0 ]] || mapfile -t targets < <(cargo fuzz list)

# The host's own versions of its dependencies.
cp Cargo.lock fuzz/Cargo.lock
for target in "${targets[@]}"; do
    # Sanitizers need a nightly compiler, and the decoders have no unsafe code.
    cargo fuzz run -s none "$target" -- -max_total_time="$seconds" -dict=fuzz/words.dict
done
