name: embed
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

spouts:
  tickets:
    kafka:
      topics: [tickets]
    format: {protobuf: {file: tickets.proto, message: Ticket}}
    outputs: [value.id, value.text]
    retry: {attempts: 3}
    dead_letters: {file: {path: dead.jsonl}}

bolts:
  embed:
    command: [python3, embed.py]
    inputs: [tickets]
    outputs:
      default: [id, team, vector]
      readable: [id, team, text]
    batch: {size: 16, age: 200ms}
    startup_timeout: 10m    # The first start downloads the model.
    env:
      ORT_DISABLE_TELEMETRY: "1"
      HF_HUB_DISABLE_TELEMETRY: "1"
      HF_HUB_DISABLE_PROGRESS_BARS: "1"
    config:
      model: Xenova/all-MiniLM-L6-v2
      teams:
        billing: Payments, charges, invoices and refunds
        delivery: Shipping, couriers, and late or lost parcels
        accounts: Signing in, passwords and account security

sinks:
  embeddings:
    inputs: [embed]
    kafka: {topic: ticket-embeddings, key: id}
    format: {protobuf: {file: tickets.proto, message: Embedding}}
  screen:    # Only for watching.
    inputs: [{from: embed, stream: readable}]
    file: {path: "-"}
