# shellcheck shell=bash
# A bolt library for bash 4.4 or later and jq, in Storm's multilang dialect. README.md lists its functions.
#
# Values stay JSON text, cut out of the message as they came, because jq 1.6 would round large integers
# and rewrite floats. That relies on polybolt writing `tuple` as a message's last key.

exec {storm_in}<&0 {storm_out}>&1 </dev/null >&2

declare -A storm_field_names=()
declare -A field=()
storm_auto_ack=true
# shellcheck disable=SC2034 # Bolts read these.
tuple_id='' tuple_source='' tuple_stream='' tuple_task=''

# Hooks. A bolt defines its own after sourcing this file.
prepare() { :; }
tick() { :; }
close() { :; }

# Prints $1 as a JSON string.
storm_quote() {
    local LC_ALL=C text=$1 escape
    text=${text//\\/\\\\}
    text=${text//\"/\\\"}
    while [[ $text =~ [[:cntrl:]] ]]; do
        printf -v escape '\\u%04x' "'${BASH_REMATCH[0]}"
        text=${text//"${BASH_REMATCH[0]}"/"$escape"}
    done
    printf '"%s"' "$text"
}

# Prints the text in the field named $1; any other value is printed as JSON.
storm_text() {
    local value=${field[$1]?the tuple has no such field}
    case $value in
        \"*\\*) jq --join-output . <<<"$value" ;;
        \"*) printf '%s' "${value:1:-1}" ;;
        *) printf '%s' "$value" ;;
    esac
}

# Prints the configuration's value for the key $1, as JSON.
storm_conf() { jq --compact-output --arg key "$1" '.conf[$key]' <<<"$storm_handshake"; }

# Prints the context's value for the key $1, as JSON.
storm_context() { jq --compact-output --arg key "$1" '.context[$key]' <<<"$storm_handshake"; }

# storm_emit [--stream NAME] [--task ID] [--anchors ID,ID…] JSON…
storm_emit() {
    local extra='' anchors=$tuple_id IFS=,
    while [[ ${1-} == --* ]]; do
        case $1 in
            --stream) extra+="\"stream\":$(storm_quote "$2")," ;;
            --task) extra+="\"task\":$2," ;;
            --anchors) anchors=$2 ;;
            *) storm_die "storm_emit has no option $1" ;;
        esac
        shift 2
    done
    storm_send "{\"command\":\"emit\",\"need_task_ids\":false,\"anchors\":[$anchors],$extra\"tuple\":[$*]}"
}

# storm_ack [ID]
storm_ack() { storm_answer ack "${1:-$tuple_id}"; }

# storm_fail WHY [ID]
storm_fail() {
    storm_send "{\"command\":\"error\",\"msg\":$(storm_quote "$1")}"
    storm_answer fail "${2:-$tuple_id}"
}

# storm_log trace|debug|info|warn|error TEXT
storm_log() {
    local -A levels=([trace]=0 [debug]=1 [info]=2 [warn]=3 [error]=4)
    storm_send "{\"command\":\"log\",\"level\":${levels[$1]:-2},\"msg\":$(storm_quote "$2")}"
}

storm_manual_ack() { storm_auto_ack=false; }

# Serves the host until the input ends.
storm_run() {
    storm_shake_hands
    prepare
    while storm_read; do
        storm_parse_envelope
        case $tuple_stream in
            '"__heartbeat"') storm_send '{"command":"sync"}' ;;
            '"__tick"') storm_tick ;;
            *) storm_process ;;
        esac
    done
    tuple_id=''
    close
}

storm_send() { printf '%s\nend\n' "$1" >&"$storm_out"; }

storm_die() {
    echo "storm.sh: $1"
    exit 1
}

storm_answer() {
    [[ $2 != "$tuple_id" ]] || storm_answered=true
    storm_send "{\"command\":\"$1\",\"id\":$2}"
}

# Reads a message into storm_message. Fails at the end of the input.
storm_read() {
    local LC_ALL=C line
    storm_message=''
    while IFS= read -r -u "$storm_in" line; do
        [[ $line != end ]] || return 0
        storm_message+=$line
    done
    [[ -z $storm_message$line ]] || storm_die "the input ended in the middle of a message"
    return 1
}

storm_shake_hands() {
    local folder input names
    storm_read || storm_die "no host is on standard input; name this script in a topology"
    storm_handshake=$storm_message
    folder=$(jq --raw-output --exit-status .pidDir <<<"$storm_handshake") || storm_die "that was not a handshake"
    : >"$folder/$$"
    while IFS=$'\t' read -r input names; do
        storm_field_names[$input]=$names
    done < <(jq --raw-output '.context | .polybolt.inputs // .["source->stream->fields"] // {} | to_entries[]
        | .key as $source | .value | to_entries[] | "\($source | tojson)\(.key | tojson)\t\(.value | join("\t"))"' \
        <<<"$storm_handshake")
    storm_send "{\"pid\":$$}"
}

# Sets tuple_id, tuple_source, tuple_stream and tuple_task, each as JSON, and storm_values.
storm_parse_envelope() {
    local LC_ALL=C head key pattern
    local -A keys=([id]=tuple_id [comp]=tuple_source [stream]=tuple_stream [task]=tuple_task)
    head=${storm_message:0:4096} pattern='"tuple": *\['
    [[ $head =~ $pattern ]] || storm_die "the host sent a message with no tuple"
    head=${head%%"${BASH_REMATCH[0]}"*}${BASH_REMATCH[0]}
    [[ ${storm_message: -2} == ']}' ]] || storm_die "the host sent a message whose last key is not 'tuple'"
    storm_values=${storm_message:${#head}:-2}
    for key in "${!keys[@]}"; do
        pattern="\"$key\": *(\"([^\"\\]|\\\\.)*\"|[^,]*)"
        [[ $head =~ $pattern ]] || storm_die "the host sent a message with no '$key' before its tuple"
        printf -v "${keys[$key]}" '%s' "${BASH_REMATCH[1]}"
    done
}

# Cuts storm_values into `field`. The last value is whatever remains, so it is never scanned.
storm_split_fields() {
    local LC_ALL=C names name value depth token='^("([^"\]|\\.)*"|[^]["{},]+|.)'
    IFS=$'\t' read -ra names <<<"${storm_field_names[$tuple_source$tuple_stream]-}"
    field=()
    ((${#names[@]})) || return 0
    for name in "${names[@]:0:${#names[@]}-1}"; do
        value='' depth=0
        while [[ $storm_values =~ $token ]]; do
            storm_values=${storm_values:${#BASH_REMATCH[0]}}
            case ${BASH_REMATCH[0]} in
                '[' | '{') depth=$((depth + 1)) ;;
                ']' | '}') depth=$((depth - 1)) ;;
                ,) ((depth)) || break ;;
            esac
            value+=${BASH_REMATCH[0]}
        done
        field[$name]=${value# }
    done
    field[${names[-1]}]=${storm_values# }
}

storm_process() {
    local status=0
    storm_answered=false
    storm_split_fields
    process || status=$?
    if $storm_answered; then
        return
    elif ((status)); then
        storm_fail "process returned status $status"
    elif $storm_auto_ack; then
        storm_ack "$tuple_id"
    fi
}

storm_tick() {
    storm_ack "$tuple_id"
    tuple_id=''
    tick || storm_log error "tick returned status $?"
}
