name: ledger
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
exactly_once: true
config:
  database: ${LEDGER_DB:-ledger.db}

spouts:
  entries:
    kafka:
      topics: [entries]
    format: json
    outputs: [value.account, value.cents]
    dead_letters: {file: {path: dead.jsonl}}

bolts:
  checked:
    command: [python3, entries.py]
    inputs: [entries]
    outputs: [account, cents]
  ledger:
    command: [python3, ledger.py]
    parallelism: 2
    state: {shards: 8}
    inputs:
      - {from: checked, grouping: {fields: [account]}}
    outputs: [account, balance]

sinks:
  balances:
    inputs: [ledger]
    kafka: {topic: balances, key: account}
  screen:    # Only for watching: a file sink may repeat a line after a crash.
    inputs: [ledger]
    file: {path: "-"}
