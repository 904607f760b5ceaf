# The shape `hosts` of the three programs beside it. CLASS stands for a class's command.
name: hosts
cluster: {partitions: 4}
exactly_once: false
spouts:
  lines:
    kafka: {topics: [lines]}
    ordered: none
    retry: {breaker_timeout: 5m}
bolts:
  split:
    command: [CLASS]
    inputs: [{from: lines, grouping: all, scope: host}]
    outputs: [word, count]
    tick: 5s
    rate_limit: 100/s
sinks:
  out:
    inputs: [split]
    kafka: {topic: words, key: word}
  sums:
    inputs: [split]
    sql: {url: "sqlite:counts.db", table: counts, key: [word], add: [count]}
