#!/bin/sh
# Builds the bolt if its code has changed, and becomes it.
# To deploy, build once and make the last line the bolt's `command`.

# Tasks start side by side, so they take turns. Standard input and output belong to the host.
if ! log=$(flock . dotnet build Split -c Release -v quiet --disable-build-servers </dev/null 2>&1); then
    echo "$log" >&2
    exit 1
fi
exec dotnet Split/bin/Release/net10.0/Split.dll
