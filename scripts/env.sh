# shellcheck shell=bash
# Source this from bash or zsh to put the project's tools and adapters on the paths:
#   . scripts/env.sh
# A plain POSIX shell cannot tell where a sourced file is, so there it must run in the project's root.

# shellcheck disable=SC2128 # Without an index it is the first element in bash, and legal in sh.
polybolt_script=${BASH_SOURCE:-${ZSH_VERSION:+$0}}
polybolt_root=$(cd "$(dirname "${polybolt_script:-scripts/env.sh}")/.." && pwd)
polybolt_tools=$polybolt_root/.tools

# Prints the search path $2 with the folder $1 in front, unless it is there already.
polybolt_prepend() {
    case ":$2:" in
        *":$1:"*) printf '%s' "$2" ;;
        *) printf '%s' "$1${2:+:$2}" ;;
    esac
}

# The folders go on PATH even when absent, so that what is installed later is found.
PATH=$(polybolt_prepend "$polybolt_tools/dotnet/lib/dotnet" "$PATH")
PATH=$(polybolt_prepend "$polybolt_tools/bin" "$PATH")
PATH=$(polybolt_prepend "$polybolt_tools/venv/bin" "$PATH")
PYTHONPATH=$(polybolt_prepend "$polybolt_root/adapters/python/src" "${PYTHONPATH:-}")
RUBYLIB=$(polybolt_prepend "$polybolt_root/adapters/ruby/lib" "${RUBYLIB:-}")
export PATH PYTHONPATH RUBYLIB

if [ -x "$polybolt_tools/dotnet/lib/dotnet/dotnet" ]; then
    export DOTNET_ROOT="$polybolt_tools/dotnet/lib/dotnet"
fi
export DOTNET_CLI_HOME="$polybolt_tools/dotnet-home"
export NUGET_PACKAGES="$polybolt_tools/dotnet-home/packages"

# Builds use no network, and leave no build server running.
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1
export DOTNET_GENERATE_ASPNET_CERTIFICATE=false NUGET_CERT_REVOCATION_MODE=offline
export MSBUILDDISABLENODEREUSE=1 DOTNET_CLI_USE_MSBUILD_SERVER=0 UseSharedCompilation=false

unset -f polybolt_prepend
unset polybolt_script polybolt_root polybolt_tools
