name: onboard
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
config:
  kinds: [view, click, purchase]

spouts:
  events:
    kafka:
      topics: [events]
    # `received_at` is stamped before anything is decoded.
    outputs: [value, timestamp, received_at]
    # Tested on the raw record. Unless REJECT is set, it passes over blank ones alone.
    where:
      value: {not: {matches: '^\s*$|${REJECT:-^$}'}}
    on_decode_error: skip

bolts:
  parse:
    command: [python3, parse.py]
    inputs: [events]
    outputs: [event, timestamp, received_at]
  clock:
    command: [python3, clock.py]
    inputs: [parse]
    outputs: [event, end_to_end_ms, inside_ms]

sinks:
  out:
    inputs: [clock]
    file: {path: "-"}
