#!/bin/sh
# Builds the bolt if its code has changed, and becomes it.
# To deploy, build once and make the last line the bolt's `command`.
set -e

# Tasks start side by side, so they take turns. Standard input and output belong to the host.
flock . dotnet build Split -c Release -v quiet --disable-build-servers -clp:NoSummary </dev/null >&2
exec dotnet Split/bin/Release/net10.0/Split.dll
