name: shout
spouts:
  lines:
    file: {path: lines.txt}
bolts:
  shout:
    command: [bash, shout.sh]
    inputs: [lines]
    outputs: [line, words]
sinks:
  out:
    inputs: [shout]
    file: {path: "-"}
