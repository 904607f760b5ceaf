- name: one-tuple
  rule: Under `exactly_once` a handler's emit with no anchor is anchored to its tuple, and a tick's to nothing. (batches.md#ordinary-bolts)
  dialect: framed
  needs: exactly_once
  offer: {exactly_once: true}
  steps:
    - send: [[echo, a], [loose, b], [echo, c], [loose, d]]
    - tick
    - expect:
        emits:
          - {value: a, anchors: [0]}
          - {value: b, anchors: [1]}
          - {value: c, anchors: [2]}
          - {value: d, anchors: [3]}
          - {value: tick}
        acks: [0, 1, 2, 3]

- name: side-by-side
  rule: Under `exactly_once` each handler's emit with no anchor is anchored to that handler's own tuple. (batches.md#ordinary-bolts)
  subject: concurrent
  dialect: framed
  needs: exactly_once
  offer: {exactly_once: true, concurrency: 4}
  steps:
    - send: [[span, 20], [loose, a], [loose, b]]
    - expect:
        spans: [0]
        emits: [{value: a, anchors: [1]}, {value: b, anchors: [2]}]
        acks: [0, 1, 2]
        any_order: true

- name: a-whole-batch
  rule: Under `exactly_once` a batch handler's emit with no anchor is anchored to all its tuples. (batches.md#ordinary-bolts)
  subject: batching
  dialect: framed
  needs: exactly_once
  offer: {exactly_once: true, batch: {size: 2, age_ms: 600000}}
  steps:
    - send: [[loose, a], [loose, b]]
    - expect: {emits: [{value: [a, b], anchors: [0, 1]}], acks: [0, 1]}
