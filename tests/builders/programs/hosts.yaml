# The shape `hosts` of the three programs beside it. CLASS stands for a class's command.
name: hosts
cluster: {partitions: 4}
spouts:
  lines:
    kafka: {topics: [lines]}
bolts:
  split:
    command: [CLASS]
    inputs: [{from: lines, grouping: all, scope: host}]
    outputs: [word]
    tick: 5s
    rate_limit: 100/s
sinks:
  out:
    inputs: [split]
    kafka: {topic: words, key: word}
