name: wordcount
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
config:
  top: 10

spouts:
  sentences:
    kafka:
      topics: [sentences]

bolts:
  split:
    command: [ruby, split.rb]
    inputs: [sentences]
    outputs: [word]
  count:
    command: [python3, count.py]
    parallelism: 2
    keyed: true
    inputs:
      - {from: split, grouping: {fields: [word]}}
    outputs: [word, count]
  top:
    command: [dotnet, top/bin/Release/net10.0/Top.dll]
    keyed: true
    inputs:
      - {from: count, grouping: global}
    outputs: [word, count]

sinks:
  ranking:
    inputs: [top]
    file: {path: "-"}
