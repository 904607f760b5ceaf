#!/usr/bin/env bash
# Emits each line in capitals, with its number of words.
set -u
# shellcheck source-path=SCRIPTDIR source=storm.sh
. "$(dirname "$0")/storm.sh"

process() {
    local line words
    line=$(storm_text value)
    read -ra words <<<"$line"
    ((${#words[@]})) || return 0
    storm_emit "$(storm_quote "${line^^}")" "${#words[@]}"
}

storm_run
