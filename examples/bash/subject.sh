#!/usr/bin/env bash
# The subject of `polybolt conformance --classic`, as protocol/conformance.md describes it.
set -u
# shellcheck source-path=SCRIPTDIR source=storm.sh
. "$(dirname "$0")/storm.sh"

prepare() { [[ $(storm_conf conformance.greet) != true ]] || storm_emit '"started"'; }
tick() { storm_emit '"tick"'; }
close() { [[ $(storm_conf conformance.farewell) != true ]] || storm_emit '"closed"'; }

scripted() {
    local arg=${field["arg"]} number
    case ${field["do"]} in
        '"abilities"') storm_emit '["classic"]' ;;
        '"echo"') storm_emit "$arg" ;;
        '"many"') for ((number = 0; number < arg; number++)); do storm_emit "$number"; done ;;
        '"other"') storm_emit --stream other "$arg" ;;
        '"direct"') storm_emit --stream direct --task "$arg" '"direct"' ;;
        '"loose"') storm_emit --anchors '' "$arg" ;;
        '"whoami"') storm_emit "[$(identity)]" ;;
        '"fail"') storm_fail "$(storm_text arg)" ;;
        '"print"') storm_text arg && echo && env echo "$(storm_text arg)" ;;
        '"log"') storm_log warn "$(storm_text arg)" ;;
        '"span"') storm_emit '"enter"' && sleep "${arg}e-3" && storm_emit '"leave"' ;;
        *) return 1 ;;
    esac
}

identity() {
    printf '%s,' "$(storm_context componentid)" "$(storm_context taskid)" "$tuple_source" "$tuple_stream" "$tuple_task"
    storm_conf conformance.setting
}

kept=()

manual() {
    local id
    kept+=("$tuple_id")
    case ${field["do"]} in
        '"keep"') return ;;
        '"release"')
            storm_emit --anchors "$(IFS=, && echo "${kept[*]}")" $((${#kept[@]} - 1))
            for id in "${kept[@]}"; do storm_ack "$id"; done
            ;;
        '"drop"') for id in "${kept[@]}"; do storm_fail dropped "$id"; done ;;
    esac
    kept=()
}

case ${POLYBOLT_SUBJECT:-bolt} in
    bolt) process() { scripted; } ;;
    manual) storm_manual_ack && process() { manual; } ;;
    *) storm_die "there is no subject '$POLYBOLT_SUBJECT' in bash" ;;
esac
storm_run
