- name: up-to-the-limit
  rule: Up to `concurrency` handlers run at once, and each emit is anchored to its own handler's tuple. (framed.md#concurrency-and-batches)
  subject: concurrent
  dialect: framed
  offer: {concurrency: 3}
  steps:
    - send: [[span, 400], [span, 200], [span, 100], [span, 20], [span, 20], [span, 20]]
    - expect: {spans: [0, 1, 2, 3, 4, 5], any_order: true, overlap: [2, 3], acks: [0, 1, 2, 3, 4, 5]}

- name: equal-keys-take-turns
  rule: Tuples with the same key run one at a time, in order, even across frames and after a failure. (framed.md#concurrency-and-batches)
  subject: concurrent
  dialect: framed
  offer: {concurrency: 8}
  steps:
    - send_with: {tuples: [[span, 100], [span, 50], [span, 20], [fail, oops]], with: {keys: [4000000000, 7, 4000000000, 7]}}
    - send_with: {tuples: [[span, 1], [span, 1]], with: {keys: [4000000000, 7]}}
    - expect:
        spans: [0, 1, 2, 4, 5]
        any_order: true
        in_turn: [[0, 2, 4], [1, 5]]
        fails: [{ids: [3], error: oops}]
        acks: [0, 1, 2, 4, 5]

- name: emits-at-once
  rule: Handlers that emit at the same time neither garble frames nor mix up their anchors. (framed.md#concurrency-and-batches)
  subject: concurrent
  dialect: framed
  offer: {concurrency: 8}
  steps:
    - send: {$list: [[many, 1000], 8]}
    - expect:
        counts: [[0, 1000], [1, 1000], [2, 1000], [3, 1000], [4, 1000], [5, 1000], [6, 1000], [7, 1000]]
        any_order: true
        acks: [0, 1, 2, 3, 4, 5, 6, 7]

- name: ticks-and-the-end-wait
  rule: A tick's handler runs alone, after all earlier handlers, and the end waits for those still running. (framed.md#ticks-and-flushes)
  subject: concurrent
  dialect: framed
  offer: {concurrency: 4}
  steps:
    - send: [[span, 50]]
    - tick
    - send: [[span, 50]]
    - close
    - expect:
        emits:
          - {value: enter, anchors: [0]}
          - {value: leave, anchors: [0]}
          - {value: tick}
          - {value: enter, anchors: [2]}
          - {value: leave, anchors: [2]}
        acks: [0, 2]
