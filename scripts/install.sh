#!/usr/bin/env bash
# Installs what is missing of the named parts. What is on PATH already is used as it is.
set -euo pipefail

usage() {
    cat >&2 <<'USAGE'
usage: scripts/install.sh PART...
  rust     checks for cargo; a C compiler, make, pkg-config, OpenSSL and zlib headers
  python3  a Python interpreter, with no packages
  python   a virtual environment with scripts/requirements.txt, in .tools/venv
  ruby     Ruby with msgpack, minitest and sqlite3
  dotnet   the .NET 10 SDK, in .tools/dotnet
  kafka    Java, and the Apache Kafka broker's jars in .tools/kafka/lib
  apicurio Java, and Apicurio's schema registry in .tools/apicurio
  lint     rustfmt, clippy, RuboCop, rbs, shellcheck and jq
  node     Node 20, and ESLint and TypeScript in .tools/node
  clients  Node, and the jars of Storm's own multilang clients in .tools/clients/lib
  browser  Chromium and a font, for the tests of the page
  promtool Prometheus's checker, in .tools/bin
  databases
           the programs of PostgreSQL, PgBouncer and MariaDB, and MySQL's server in .tools/mysql
  azurite  Microsoft's emulator of Table Storage, in .tools/azurite
  embed    what examples/embed needs, in a virtual environment of its own, .tools/embed
  namespaces
           `ip`, to wire network namespaces for the tests of many hosts
  all      all of these
  storm    Java, and Apache Storm's jars with Flux in .tools/storm/lib
  debezium Java, and the jars of Kafka Connect and Debezium in .tools/debezium/lib
  streams, flink
           Java's compiler, and the jars of a peer that the benchmarks compare, under .tools
  quix, bytewax, pathway
           a peer that the benchmarks compare, in a virtual environment of its own under .tools
System packages come from apt-get, which needs root or a sudo that asks for no password.
USAGE
    exit 2
}

scripts=$(cd "$(dirname "$0")" && pwd)
tools=$(dirname "$scripts")/.tools
# shellcheck source=scripts/env.sh
. "$scripts/env.sh"

say() { echo "install: $*" >&2; }
give_up() { say "$*"; exit 1; }
have() { command -v "$1" >/dev/null; }

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || { printf '%s\n' "$output" | tail -n 30 >&2; return 1; }
}

# Runs a command while holding the named lock, so that concurrent calls install a thing once.
locked() {
    local name=$1
    shift
    mkdir -p "$tools/locks"
    (flock 9 && "$@") 9>"$tools/locks/$name"
}

apt_install() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300)
    have apt-get || return 1
    if [ "$(id -u)" != 0 ]; then
        sudo -n true 2>/dev/null || return 1
        apt=(sudo -n "${apt[@]}")
    fi
    say "${*:-the lists of packages} (apt-get)"
    if [ -z "$(find "$tools/apt-updated" -mmin -10 2>/dev/null)" ]; then
        # One unreachable source fails the update, though the others may have all that we need.
        if quietly "${apt[@]}" update; then touch "$tools/apt-updated"; fi
    fi
    quietly "${apt[@]}" install --yes --no-install-recommends "$@"
}

# need WHAT PACKAGES CHECK...: unless CHECK passes, installs the Debian PACKAGES that provide WHAT.
need() {
    local what=$1 packages
    read -ra packages <<<"$2"
    shift 2
    "$@" >/dev/null 2>&1 && return
    locked apt apt_install "${packages[@]}" ||
        give_up "please install $what. On Debian or Ubuntu: sudo apt-get install ${packages[*]}"
    hash -r
    "$@" >/dev/null 2>&1 ||
        give_up "please install $what: '$*' still fails after installing ${packages[*]}"
}

# refresh NAME RECIPE COMMAND: runs COMMAND unless .tools/NAME was made from this very RECIPE file.
refresh() {
    local stamp=$tools/$1/made-from recipe=$2
    cmp -s "$recipe" "$stamp" && return
    "$3" && cp "$recipe" "$stamp"
}

install_rust() {
    have cargo || give_up "please install Rust 1.95 or later, with rustup: rustup toolchain install stable"
    need "a C compiler" build-essential have cc
    need "a C++ compiler" build-essential have c++
    need make make have make
    need pkg-config pkg-config have pkg-config
    need "OpenSSL's headers" libssl-dev pkg-config --exists openssl
    need "zlib's headers" zlib1g-dev pkg-config --exists zlib
}

install_python3() {
    need "Python 3.11 or later" python3 python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'
}

# new_venv FOLDER: makes a virtual environment unless a whole one is there.
new_venv() {
    [ -x "$1/bin/pip" ] && return
    install_python3
    need "Python's venv module" python3-venv python3 -c 'import ensurepip'
    python3 -m venv "$1"
}

fill_venv() {
    say "Python packages (.tools/venv)"
    new_venv "$tools/venv" && quietly "$tools/venv/bin/pip" install -r "$scripts/requirements.txt"
}

install_python() {
    locked python refresh venv "$scripts/requirements.txt" fill_venv ||
        give_up "please run: python3 -m venv .tools/venv && .tools/venv/bin/pip install -r scripts/requirements.txt"
}

install_ruby() {
    need "Ruby 3.1 or later" ruby ruby -e 'exit((RUBY_VERSION.split(".").map(&:to_i) <=> [3, 1]) >= 0)'
    need "the msgpack gem" ruby-msgpack ruby -e 'require "msgpack"'
    need "the minitest gem" ruby-minitest ruby -e 'require "minitest"'
    need "the sqlite3 gem" ruby-sqlite3 ruby -e 'require "sqlite3"'
}

# conda_install NAME PACKAGE: makes .tools/NAME anew, from a package of conda-forge.
conda_install() {
    local prefix=$tools/$1 spec=$2
    rm -rf "$prefix"
    if have micromamba; then
        quietly micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge "$spec"
    else
        new_venv "$tools/rattler" &&
            quietly "$tools/rattler/bin/pip" install py-rattler==0.30.0 &&
            quietly "$tools/rattler/bin/python" "$scripts/conda_install.py" "$prefix" "$spec"
    fi
}

have_dotnet() { [[ $'\n'$(dotnet --list-sdks 2>/dev/null) == *$'\n'10.* ]]; }

fetch_dotnet() {
    [ ! -e "$tools/dotnet.partial" ] && have_dotnet && return
    say "the .NET 10 SDK (conda-forge, into .tools/dotnet)"
    touch "$tools/dotnet.partial"
    conda_install dotnet dotnet-sdk=10 && hash -r && have_dotnet && rm "$tools/dotnet.partial"
}

install_dotnet() {
    locked dotnet fetch_dotnet ||
        give_up "please install the .NET 10 SDK and put dotnet on PATH (conda-forge's package is dotnet-sdk=10)"
}

have_java() { [[ $(java --version) =~ ^[a-z]+\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 17)); }

# maven_install NAME WHAT: makes .tools/NAME anew, with the jars that scripts/NAME-pom.xml lists in its lib.
maven_install() {
    need Maven maven have mvn
    say "$2 (Maven, into .tools/$1)"
    rm -rf "${tools:?}/$1" && mkdir -p "$tools/$1" && cp "$scripts/$1-pom.xml" "$tools/$1/pom.xml" &&
        quietly mvn --batch-mode --file "$tools/$1/pom.xml" dependency:copy-dependencies \
            -DincludeScope=runtime -DoutputDirectory=lib
}

fetch_kafka() { maven_install kafka "Apache Kafka"; }

install_kafka() {
    need "Java 17 or later" default-jre-headless have_java
    need "OpenSSL's command, for a broker's certificates" openssl have openssl
    locked kafka refresh kafka "$scripts/kafka-pom.xml" fetch_kafka ||
        give_up "please put the jars that scripts/kafka-pom.xml lists in .tools/kafka/lib, and copy that file to .tools/kafka/made-from"
}

fetch_apicurio() {
    local folder=$tools/apicurio
    need Maven maven have mvn
    say "Apicurio Registry (Maven, into .tools/apicurio)"
    rm -rf "$folder" && mkdir -p "$folder" && cp "$scripts/apicurio-pom.xml" "$folder/pom.xml" &&
        quietly mvn --batch-mode --file "$folder/pom.xml" dependency:copy &&
        tar --extract --file "$folder"/*.tar.gz --directory "$folder" && rm "$folder"/*.tar.gz
}

install_apicurio() {
    need "Java 17 or later" default-jre-headless have_java
    locked apicurio refresh apicurio "$scripts/apicurio-pom.xml" fetch_apicurio ||
        give_up "please unpack the archive that scripts/apicurio-pom.xml names in .tools/apicurio, and copy that file to .tools/apicurio/made-from"
}

fetch_debezium() { maven_install debezium "Kafka Connect and Debezium"; }

install_debezium() {
    need "Java 17 or later" default-jre-headless have_java
    locked debezium refresh debezium "$scripts/debezium-pom.xml" fetch_debezium ||
        give_up "please put the jars that scripts/debezium-pom.xml lists in .tools/debezium/lib, and copy that file to .tools/debezium/made-from"
}

fetch_java_peer() { maven_install "$peer" "$title"; }

# java_peer NAME WHAT: the benchmarks run its programs from their source files.
java_peer() {
    local peer=$1 title=$2
    need "Java's compiler" default-jdk-headless have javac
    need "Java 17 or later" default-jdk-headless have_java
    locked "$peer" refresh "$peer" "$scripts/$peer-pom.xml" fetch_java_peer ||
        give_up "please put the jars that scripts/$peer-pom.xml lists in .tools/$peer/lib, and copy that file to .tools/$peer/made-from"
}

install_streams() { java_peer streams "Kafka Streams"; }
install_flink() { java_peer flink "Apache Flink"; }

fetch_storm() {
    local jar maven=(mvn --batch-mode --file "$tools/storm/pom.xml" -DoutputDirectory=lib)
    need Maven maven have mvn
    say "Apache Storm (Maven, into .tools/storm)"
    rm -rf "$tools/storm" && mkdir -p "$tools/storm" && cp "$scripts/storm-pom.xml" "$tools/storm/pom.xml" &&
        quietly "${maven[@]}" dependency:copy-dependencies -DincludeScope=runtime || return
    # These come as single jars: Storm's own jars hold all that they depend on.
    for jar in flux-core flux-wrappers; do
        quietly "${maven[@]}" dependency:copy "-Dartifact=org.apache.storm:$jar:2.8.4" || return
    done
}

install_storm() {
    need "Java 17 or later" default-jre-headless have_java
    locked storm refresh storm "$scripts/storm-pom.xml" fetch_storm ||
        give_up "please put the jars that fetch_storm in scripts/install.sh names in .tools/storm/lib, and copy scripts/storm-pom.xml to .tools/storm/made-from"
}

# npm_install NAME WHAT: fills .tools/NAME from scripts/NAME-package.json.
npm_install() {
    need npm npm have npm
    say "$2 (npm, into .tools/$1)"
    mkdir -p "$tools/$1" && cp "$scripts/$1-package.json" "$tools/$1/package.json" &&
        quietly npm install --prefix "$tools/$1" --include=dev --ignore-scripts --no-audit --no-fund
}

fill_node() { npm_install node "ESLint and TypeScript"; }

install_node() {
    need "Node.js 20 or later" nodejs node -e 'process.exitCode = parseInt(process.versions.node) < 20 ? 1 : 0'
    locked node refresh node "$scripts/node-package.json" fill_node ||
        give_up "please copy scripts/node-package.json to .tools/node/package.json and .tools/node/made-from, and run npm install there"
}

fill_azurite() { npm_install azurite Azurite; }

install_azurite() {
    install_node
    locked azurite refresh azurite "$scripts/azurite-package.json" fill_azurite ||
        give_up "please copy scripts/azurite-package.json to .tools/azurite/package.json and .tools/azurite/made-from, and run npm install there"
}

fetch_clients() {
    local language
    need Maven maven have mvn
    say "Storm's multilang clients (Maven, into .tools/clients)"
    mkdir -p "$tools/clients" && cp "$scripts/storm-pom.xml" "$tools/clients/pom.xml" || return
    for language in python ruby javascript; do
        quietly mvn --batch-mode --file "$tools/clients/pom.xml" -DoutputDirectory=lib \
            dependency:copy "-Dartifact=org.apache.storm:multilang-$language:2.8.4" || return
    done
}

install_clients() {
    need Node.js nodejs have node
    locked clients refresh clients "$scripts/storm-pom.xml" fetch_clients ||
        give_up "please put the jars that fetch_clients in scripts/install.sh names in .tools/clients/lib, and copy scripts/storm-pom.xml to .tools/clients/made-from"
}

install_browser() {
    need Chromium "chromium fonts-liberation" have chromium
}

# Installing the whole package would start a server.
fetch_promtool() {
    local folder=$tools/prometheus
    have promtool && return
    say "promtool (from Debian's prometheus, into .tools/bin)"
    # With no package named, this only brings the lists up to date.
    locked apt apt_install || true
    rm -rf "$folder" && mkdir -p "$folder" "$tools/bin" &&
        (cd "$folder" && quietly apt-get download prometheus && dpkg --extract prometheus_*.deb .) &&
        mv "$folder/usr/bin/promtool" "$tools/bin/" && rm -rf "$folder"
}

install_promtool() {
    locked promtool fetch_promtool || give_up "please put promtool, which comes with Prometheus, on PATH"
}

fill_own_venv() {
    say "$venv (.tools/$venv)"
    new_venv "$tools/$venv" && quietly "$tools/$venv/bin/pip" install -r "$requirements"
}

# own_venv NAME FILE: fills .tools/NAME from a file of requirements, named from the project's root.
own_venv() {
    local venv=$1 requirements=$scripts/../$2
    locked "$venv" refresh "$venv" "$requirements" fill_own_venv ||
        give_up "please run: python3 -m venv .tools/$venv && .tools/$venv/bin/pip install -r $2"
}

install_quix() { own_venv quix benches/peers/quix.txt; }
install_bytewax() { own_venv bytewax benches/peers/bytewax.txt; }
install_pathway() { own_venv pathway benches/peers/pathway.txt; }
install_embed() { own_venv embed examples/embed/requirements.txt; }

install_lint() {
    local component rbs
    install_rust
    for component in rustfmt:rustfmt clippy:cargo-clippy; do
        "${component#*:}" --version >/dev/null 2>&1 || quietly rustup component add "${component%:*}" ||
            give_up "please install ${component%:*}: rustup component add ${component%:*}"
    done
    install_ruby
    need RuboCop rubocop have rubocop
    need ShellCheck shellcheck have shellcheck
    need jq jq have jq
    have rbs && return
    # Debian names it after Ruby's version, such as rbs3.1.
    rbs=$(command -v "rbs$(ruby -e 'print RUBY_VERSION[/\d+\.\d+/]')") || give_up "please install rbs: gem install rbs"
    mkdir -p "$tools/bin"
    ln -sf "$rbs" "$tools/bin/rbs"
}

# Debian keeps servers' programs off a user's PATH.
have_postgres() { have initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb'; }
have_pgbouncer() { have pgbouncer || [ -x /usr/sbin/pgbouncer ]; }
have_mariadb() { have mariadb-install-db && have my_print_defaults; }

# Debian has no MySQL: its `mysqld` is MariaDB.
fetch_mysql() {
    [ ! -e "$tools/mysql.partial" ] && [ -x "$tools/mysql/bin/mysqld" ] && return
    say "MySQL's server (conda-forge, into .tools/mysql)"
    touch "$tools/mysql.partial"
    conda_install mysql mysql-server=8.4 && rm "$tools/mysql.partial"
}

install_databases() {
    need PostgreSQL postgresql have_postgres
    need MariaDB "mariadb-server-core mariadb-client-core" have_mariadb
    need PgBouncer pgbouncer have_pgbouncer
    locked mysql fetch_mysql ||
        give_up "please put MySQL 8.4's server at .tools/mysql/bin/mysqld (conda-forge's package is mysql-server=8.4)"
}

install_namespaces() {
    need iproute2 iproute2 have ip
}

install_all() {
    install_namespaces
    install_lint
    install_python
    install_dotnet
    install_kafka
    install_apicurio
    install_node
    install_clients
    install_browser
    install_promtool
    install_azurite
    install_databases
    install_embed
}

[ $# -gt 0 ] || usage
for part in "$@"; do
    case $part in
        rust | python3 | python | ruby | dotnet | kafka | lint | node | clients | all) ;;
        browser | promtool | databases) ;;
        apicurio | azurite | embed | namespaces) ;;
        storm | debezium | streams | flink | quix | bytewax | pathway) ;;
        *) say "no part is named '$part'"; usage ;;
    esac
done
have flock || give_up "please install flock. On Debian or Ubuntu: sudo apt-get install util-linux"
for part in "$@"; do
    "install_$part"
done
