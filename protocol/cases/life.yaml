- name: start-and-close-hooks
  rule: The start-up hook may emit, and so may the close hook, which runs once the input is finished. (framed.md, README.md#the-end)
  conf: {conformance.greet: true, conformance.farewell: true}
  steps:
    - expect: {emits: [{value: started}]}
    - echo: [between]
    - close
    - expect: {emits: [{value: closed}]}

- name: end-of-input
  rule: At the end of its input a component finishes what it has read, writes what is left, and exits with 0. (README.md#the-end)
  dialect: framed
  steps:
    - send: [[span, 30], [echo, last]]
    - close
    - expect: {spans: [0], emits: [{value: last, anchors: [1]}], acks: [0, 1]}

- name: input-cut-short
  rule: Input that ends in the middle of a frame or message is an error, with a status other than 0. (README.md#the-end)
  steps:
    - cut
