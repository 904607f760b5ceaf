#!/usr/bin/env bash
# scripts/dotnet-format.sh SOLUTION FILE...: checks the C# files' style. That is slow and the tool
# has no cache, so it is not done again while the SDK and the files are those that last passed.
set -euo pipefail

solution=$1
shift
passed=$solution.passed
sums=$(dotnet --version && sha256sum "$0" "$solution" "$@")
if [ -f "$passed" ] && [ "$(<"$passed")" = "$sums" ]; then
    echo "No C# file has changed since the last check."
    exit
fi

flock adapters/dotnet dotnet format "$solution" --verify-no-changes
dotnet format whitespace templates/csharp --folder --verify-no-changes
dotnet format whitespace examples/breaches --folder --include topology.cs --verify-no-changes
echo "$sums" >"$passed"
