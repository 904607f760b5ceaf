# Each target installs what it lacks (scripts/install.sh). `make help` lists them.

# Every recipe runs in a bash that has sourced scripts/env.sh.
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c '. scripts/env.sh; eval "$$0"'
MAKEFLAGS += --no-print-directory
# Cargo would look in them for a job server, which make closes to all but itself.
unexport MAKEFLAGS MFLAGS
# Tests start thousands of Pythons, each of which would compile the adapter again.
unexport PYTHONDONTWRITEBYTECODE

CARGO ?= cargo
PREFIX ?= $(HOME)/.local
DIST ?= dist
CRATES := polybolt $(addprefix polybolt-,$(notdir $(wildcard crates/*)))
# Tests and clippy use the release build's dependencies, so that librdkafka and the rest compile once.
# Our own crates compile again for the tests: more quickly, and with their assertions on.
TEST_SETTINGS := opt-level=1 debug-assertions=true overflow-checks=true
CARGO_TEST := $(CARGO) test --release --workspace --locked \
	$(foreach crate,$(CRATES),$(addprefix --config=profile.release.package.$(crate).,$(TEST_SETTINGS)))
POLYBOLT := $(or $(POLYBOLT_BIN),target/release/polybolt)
QUICK_DOTNET := $(shell grep '^DOTNET' scripts/quick-dotnet.env)
# Every C# project builds the adapter too, so they take turns; tests/support/project.py has the same lock.
DOTNET := env $(QUICK_DOTNET) flock adapters/dotnet dotnet
DOTNET_BUILD := $(DOTNET) build -c Release -v quiet
TSC := .tools/node/node_modules/.bin/tsc --incremental --tsBuildInfoFile
# Tests often wait, so more run at once than there are cores.
JOBS ?= $(shell echo $$(($$(nproc) < 4 ? 2 * $$(nproc) + 1 : 8)))
LINTERS := rustfmt clippy ruff mypy rubocop rbs dotnet-format shellcheck eslint tsc
# The project's own files with these names, committed or not.
files = $(shell find . \( -name '.?*' -o -name target -o -name obj -o -name bin \) -prune -o -name '$(1)' -print | sort)
PROJECTS = $(patsubst ./%,%,$(filter-out ./templates/%,$(call files,*.csproj)))
TESTED_PROJECTS = $(filter-out benches/% tests/storm/%,$(PROJECTS))
# Prints a solution, for .tools, of these C# projects. It loads faster than each by itself.
solution = printf '%s\n' '<Solution>' $(patsubst %,'<Project Path="../%" />',$(1)) '</Solution>'

.PHONY: help build demo test checks lint bench chaos slow-broker debezium storm-check keys fuzz wordcount-bolts
.PHONY: install dist kafka cargo-install-check
.PHONY: $(LINTERS)
.PHONY: test-rust test-python test-ruby test-dotnet test-host tested-projects mysql

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 16

build: ## Build target/release/polybolt, unless POLYBOLT_BIN names a binary to use
ifndef POLYBOLT_BIN
	@scripts/install.sh rust
	$(CARGO) build --release --locked
endif

install: build ## Copy the binary to PREFIX/bin, which is ~/.local/bin
	install -D $(POLYBOLT) "$(PREFIX)/bin/polybolt"

dist: build need-python need-ruby need-dotnet ## Build the binary, two wheels, a gem and a NuGet package into DIST
	env $(QUICK_DOTNET) scripts/dist.sh $(POLYBOLT) "$(DIST)"

cargo-install-check: need-rust need-python3 ## Install the last commit with `cargo install --git`, and run a topology
	scripts/check-cargo-install.sh

kafka: need-kafka ## Run an Apache Kafka broker at localhost:9092, until Ctrl-C
	@scripts/kafka.sh

demo: build need-python3 need-ruby wordcount-bolts ## Count words with Ruby, Python and C# bolts
	$(POLYBOLT) run examples/wordcount/topology.yaml --local --feed sentences=examples/wordcount/sentences.txt

# The host compiles while the rest is installed, and its tests start beside the other checks.
test: need-rust ## Run every linter and test
	$(MAKE) --jobs test-host checks

# Rust's come last, as on a first run they take minutes to compile.
checks: need-all ## Run the linters and the unit tests, two at a time
	$(MAKE) --jobs 2 --output-sync $(filter-out clippy,$(LINTERS)) test-python test-ruby test-dotnet test-rust clippy

lint: $(LINTERS) ## Run every linter and type checker

bench: build need-all ## Measure speed and memory; options go in ARGS
	python -m benches $(ARGS)

chaos: build need-all ## Kill bolts, the host and brokers at random, on one broker and on three; options go in ARGS
	python -m tests.chaos $(ARGS)

slow-broker: build need-all ## Delay, throttle and drop each kind of Kafka request in turn; options go in ARGS
	python -m tests.slow_broker $(ARGS)

debezium: build need-python need-kafka need-databases need-apicurio need-debezium ## Replicate PostgreSQL and MySQL through Debezium while killing the host; options go in ARGS
	python -m tests.debezium $(ARGS)

storm-check: build need-all need-storm ## Compare the host with Apache Storm
	python -m tests.storm.check $(ARGS)

mysql: build need-all ## Repeat the SQL sink's tests on MySQL's own server; pytest's options go in ARGS
	pytest tests/sql -m again_on_mysql $(ARGS)

keys: need-rust ## Rewrite the docs and the builders that are made from the table of topology keys
	POLYBOLT_REWRITE_KEYS=1 $(CARGO) test --locked -p polybolt-config --lib the_generated_files_are_up_to_date

fuzz: need-rust ## Fuzz the decoders
	fuzz/run.sh $(ARGS)

rustfmt: need-lint
	$(CARGO) fmt --all --check
	$(CARGO) fmt --check --manifest-path fuzz/Cargo.toml

clippy: need-lint
	nice $(CARGO) clippy --release --workspace --locked --all-targets -- -D warnings

ruff: need-python
	ruff check .
	ruff format --check .

mypy: need-python
	mypy adapters/python/src scripts crates/config/src/import templates/python/split.py
	mypy -p benches -p tests.support -m tests.chaos.__main__ -m tests.debezium.__main__
	for example in $(sort $(dir $(filter ./examples/%,$(call files,*.py)))); do mypy "$$example"; done

# In parallel it takes five times as long when nothing has changed.
rubocop: need-lint
	rubocop --no-parallel

rbs: need-lint
	rbs -r bigdecimal -I adapters/ruby/sig -I examples validate --silent

dotnet-format: need-dotnet
	@$(call solution,$(PROJECTS)) >.tools/all.slnx
	@env $(QUICK_DOTNET) scripts/dotnet-format.sh .tools/all.slnx \
		$(foreach name,*.cs *.csproj *.props *.targets,$(call files,$(name))) $(wildcard .editorconfig */*/.editorconfig)

shellcheck: need-lint
	shellcheck --external-sources .ci/run $(call files,*.sh)

eslint: need-node
	.tools/node/node_modules/.bin/eslint --max-warnings 0 .

tsc: need-node
	$(TSC) .tools/node/example.tsbuildinfo --project examples/node
	$(TSC) .tools/node/page.tsbuildinfo --project src/observe/page

# Compiling gives way to the release build and to the tests that are running.
test-rust: need-rust ## Test the host's crates, and run the simulator
	@nice $(CARGO_TEST) --no-run
	@$(CARGO_TEST) --no-fail-fast

test-python: need-python ## Test the Python adapter, and examples with its harness
	pytest adapters/python/tests
	for test in examples/*/test_*.py; do pytest "$$test"; done

test-ruby: need-ruby ## Test the Ruby adapter, and examples with its harness
	ruby -w adapters/ruby/test/all.rb
	for test in examples/*/*_test.rb; do ruby -w "$$test"; done

test-dotnet: need-dotnet ## Test the C# adapter
	$(DOTNET_BUILD) adapters/dotnet/Polybolt.Tests
	dotnet adapters/dotnet/Polybolt.Tests/bin/Release/net10.0/Polybolt.Tests.dll

test-host: build need-all tested-projects .tools/kafka/classes.jsa ## Test the binary with real bolts and Kafka; pytest's options go in ARGS
	BUILT_PROJECTS='$(TESTED_PROJECTS)' \
		pytest --numprocesses $(JOBS) --dist loadfile --no-loadscope-reorder --durations 15 $(ARGS)

tested-projects: need-dotnet
	@$(call solution,$(TESTED_PROJECTS)) >.tools/tested.slnx
	$(DOTNET_BUILD) .tools/tested.slnx

.tools/kafka/classes.jsa: scripts/kafka-pom.xml | need-all
	python -m tests.support.class_archive

wordcount-bolts: need-dotnet
	$(DOTNET_BUILD) examples/wordcount/top

need-%:
	@scripts/install.sh $*
