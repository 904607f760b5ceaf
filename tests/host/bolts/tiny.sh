#!/bin/sh
# A classic bolt that acks everything, and is small enough to start by the hundred.
head -n 2 >/dev/null
printf '{"pid": %s}\nend\n' "$$"
while read -r line; do
    case $line in
        *__heartbeat*) printf '{"command": "sync"}\nend\n' ;;
        *'"id"'*)
            id=${line#*\"id\"*\"}
            printf '{"command": "ack", "id": "%s"}\nend\n' "${id%%\"*}"
            ;;
    esac
done
