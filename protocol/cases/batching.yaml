- name: size-flush-and-end
  rule: A group is handled when it is full, at a flush and at the end, but not at a tick; until then `handled` stays behind it. (framed.md#concurrency-and-batches)
  subject: batching
  dialect: framed
  offer: {batch: {size: 3, age_ms: 600000}}
  steps:
    - send: [[a, 1], [b, 2], [a, 3], [a, 4], [b, 5]]
    - expect: {emits: [{value: [1, 3, 4], anchors: [0, 2, 3]}], acks: [0, 2, 3], handled: 1}
    - tick
    - expect: {handled: 1}
    - frame: {op: flush}
    - expect: {emits: [{value: [2, 5], anchors: [1, 4]}], acks: [1, 4]}
    - send: [[c, 6]]
    - close
    - expect: {emits: [{value: [6], anchors: [6]}], acks: [6]}

- name: age
  rule: A partial group is handled when its oldest tuple is old enough, with no more input to prompt it. (framed.md#concurrency-and-batches)
  subject: batching
  offer: {batch: {size: 3, age_ms: 50}}
  steps:
    - send: [[a, 1], [b, 2], [a, 3], [a, 4], [a, 5]]
    - expect: {batches_up_to: 3, acks: [0, 1, 2, 3, 4]}

- name: a-group-fails-together
  rule: A batch whose handler raises fails as one, and other groups go on. (framed.md#tuples, classic.md#bolts)
  subject: batching
  offer: {batch: {size: 3, age_ms: 600000}}
  steps:
    - send: [[fail, 1], [a, 2], [fail, 3], [a, 4], [fail, 5], [a, 6]]
    - expect: {batches_up_to: 3, fails: [{ids: [0, 2, 4]}], acks: [1, 3, 5]}
