- name: emit-then-ack
  rule: Each tuple is acked once, after its emits, which are anchored to it and keep their order. (framed.md#tuples, classic.md#bolts)
  steps:
    - send: [[many, 3], [many, 0], [many, 2]]
    - expect: {counts: [[0, 3], [2, 2]], acks: [0, 1, 2]}
    - send: [[many, 500]]
    - expect: {counts: [[3, 500]], acks: [3]}

- name: streams-and-anchors
  rule: An emit goes to its own stream or task, with its own anchors, whatever came before it. (framed.md#tuples, classic.md#bolts)
  steps:
    - send: [[echo, a], [other, b], [echo, c], [loose, d], [echo, e], [direct, 4], [direct, 5]]
    - expect:
        emits:
          - {value: a, anchors: [0]}
          - {value: b, anchors: [1], stream: other}
          - {value: c, anchors: [2]}
          - {value: d}
          - {value: e, anchors: [4]}
          - {value: direct, anchors: [5], stream: direct, task: 4}
          - {value: direct, anchors: [6], stream: direct, task: 5}
        acks: [0, 1, 2, 3, 4, 5, 6]

- name: manual-acks
  rule: A bolt that acks by hand may keep tuples, and anchor to them, ack them or fail them later. (framed.md#tuples)
  subject: manual
  steps:
    - send: [[keep, null], [keep, null]]
    - expect: {}
    - send: [[release, null], [keep, null]]
    - expect: {emits: [{value: 2, anchors: [0, 1, 2]}], acks: [0, 1, 2]}
    - send: [[drop, null]]
    - expect: {fails: [{ids: [3]}, {ids: [4]}]}

- name: ticks
  rule: A tick takes an id and goes to its own handler, in its turn. (framed.md#ticks-and-flushes, classic.md#bolts)
  steps:
    - tick
    - expect: {emits: [{value: tick}]}
    - send: [[echo, before]]
    - tick
    - send: [[echo, after]]
    - expect:
        emits: [{value: before, anchors: [1]}, {value: tick}, {value: after, anchors: [3]}]
        acks: [1, 3]

- name: reports-during-a-long-frame
  rule: A bolt reports in the middle of a long frame, after about 50 ms, and counts its handlers' time in busy_us. (framed.md#tuples)
  dialect: framed
  steps:
    - send: [[span, 80], [span, 80], [span, 80]]
    - expect: {spans: [0, 1, 2], acks: [0, 1, 2], reports_at_least: 2, busy_us_at_least: 100000}

- name: heartbeats
  rule: A bolt answers each heartbeat with one sync, after the handlers of the tuples before it. (classic.md#bolts)
  dialect: classic
  steps:
    - send: [[span, 30]]
    - heartbeat
    - heartbeat
    - expect: {spans: [0], acks: [0]}

- name: task-ids
  rule: Tuples and heartbeats may arrive ahead of the list of tasks that an emit waits for. (classic.md#bolts)
  dialect: classic
  needs: task_ids
  steps:
    - send: [[task_ids, asked], [echo, parked]]
    - heartbeat
    - expect:
        emits: [{value: asked, anchors: [0]}, {value: [4, 5], anchors: [0]}, {value: parked, anchors: [1]}]
        acks: [0, 1]
