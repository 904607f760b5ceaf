name: node-words
config:
  min_length: 4
spouts:
  lines:
    file: {path: input.txt}
bolts:
  split:
    command: [node, split.js]
    inputs: [lines]
    outputs: [word, length]
sinks:
  out:
    inputs: [split]
    file: {path: "-"}
