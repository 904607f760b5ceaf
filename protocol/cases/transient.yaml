- name: connections-and-timeouts
  rule: A connection or timeout error, one caused by them, and one that the bolt lists are `transient`; no other is. (framed.md#transient-errors)
  dialect: framed
  needs: transient
  steps:
    - send: [[transient, connection], [transient, timeout], [echo, a], [transient, cause], [transient, listed], [fail, plainly]]
    - expect:
        emits: [{value: a, anchors: [2]}]
        acks: [2]
        fails:
          - {ids: [0], transient: true}
          - {ids: [1], transient: true}
          - {ids: [3], transient: true}
          - {ids: [4], transient: true}
          - {ids: [5], error: plainly}

- name: a-rejection-wins
  rule: A rejection is not `transient`, whatever caused it. (framed.md#transient-errors)
  dialect: framed
  needs: transient
  steps:
    - send: [[transient, rejected]]
    - expect: {fails: [{ids: [0], reject: true}]}

- name: classic
  rule: In Storm's dialect a transient error is a plain failure. (classic.md#bolts)
  dialect: classic
  needs: transient
  steps:
    - send: [[transient, connection]]
    - expect: {fails: [{ids: [0]}]}

- name: by-hand
  rule: A bolt that fails tuples by hand with an error has it judged as if it were raised. (framed.md#transient-errors)
  subject: manual
  dialect: framed
  needs: transient
  steps:
    - send: [[keep, null], [transient, connection], [transient, listed], [transient, rejected], [drop, null]]
    - expect:
        fails:
          - {ids: [0], transient: true}
          - {ids: [1], transient: true}
          - {ids: [2], transient: true}
          - {ids: [3], reject: true}
          - {ids: [4]}

- name: side-by-side
  rule: Handlers that run at once have their errors judged alike. (framed.md#transient-errors)
  subject: concurrent
  dialect: framed
  needs: transient
  offer: {concurrency: 4}
  steps:
    - send: [[transient, cause], [transient, listed], [fail, plainly]]
    - expect: {fails: [{ids: [0], transient: true}, {ids: [1], transient: true}, {ids: [2]}]}

- name: a-whole-batch
  rule: A batch whose handler meets a transient error fails as one, with `transient`. (framed.md#transient-errors)
  subject: batching
  dialect: framed
  needs: transient
  offer: {batch: {size: 2, age_ms: 600000}}
  steps:
    - send: [[transient, timeout], [transient, timeout], [transient, listed], [transient, listed]]
    - expect: {fails: [{ids: [0, 1], transient: true}, {ids: [2, 3], transient: true}]}

- name: an-aggregators-share
  rule: The failure of a `complete` has `transient` or `reject`, as a tuple's does. (batches.md#when-a-share-fails)
  subject: aggregator
  dialect: framed
  needs: transient
  steps:
    - begin: {txid: 1}
    - send: [[transient, listed]]
    - complete
    - expect: {acks: [0], fails: [{ids: [1], transient: true}]}
    - begin: {txid: 1, attempt: 2}
    - send: [[transient, rejected]]
    - complete
    - expect: {acks: [2], fails: [{ids: [3], reject: true}]}

- name: a-states-share
  rule: The failure of a `complete` has `transient` or `reject`, as a tuple's does. (batches.md#when-a-share-fails)
  subject: state
  dialect: framed
  needs: transient
  steps:
    - begin: {shard: 0, txid: 1}
    - send: [[transient, listed]]
    - complete
    - expect: {emits: [{value: [begin, 1, 0], anchors: [1]}], acks: [0], fails: [{ids: [1], transient: true}]}
    - begin: {shard: 0, txid: 1, attempt: 2}
    - send: [[transient, rejected]]
    - complete
    - expect: {emits: [{value: [begin, 2, 1], anchors: [3]}], acks: [2], fails: [{ids: [3], reject: true}]}
