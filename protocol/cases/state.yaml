- name: an-instance-for-each-shard
  rule: A shard's instance is made at its first `complete`, gets each share whole and in order, even an empty one, and is closed at the end. (batches.md#states)
  subject: state
  dialect: framed
  offer: {concurrency: 4}
  steps:
    - begin: {shard: 3, txid: 7}
    - send: [[add, a], [source, null]]
    - tick
    - send_with: {tuples: [[source, null], [add, b]], with: {source: second, stream: side, task: 2}}
    - expect: {acks: [0, 1, 3, 4]}
    - complete
    - expect:
        emits:
          - {value: [begin, 1, 0], anchors: [5]}
          - {value: [update, [a, feeder, second, b]], anchors: [5]}
          - {value: [commit, 3, 7, 1, 9, 5, j], anchors: [5]}
        acks: [5]
    - begin: {shard: 0, txid: 7}
    - complete
    - expect:
        emits:
          - {value: [begin, 2, 0], anchors: [6]}
          - {value: [update, []], anchors: [6]}
          - {value: [commit, 0, 7, 1, 9, 5, j], anchors: [6]}
        acks: [6]
    - begin: {shard: 3, txid: 8, attempt: 2}
    - complete
    - expect:
        emits:
          - {value: [begin, 1, 0], anchors: [7]}
          - {value: [update, []], anchors: [7]}
          - {value: [commit, 3, 8, 2, 9, 5, j], anchors: [7]}
        acks: [7]
    - close
    - expect: {logs: [{level: warn, text: closed 1}, {level: warn, text: closed 2}]}

- name: a-repeat-or-a-gap-gets-a-new-instance
  rule: An instance is closed and replaced unless the share's `txid` is one more than that of its last commit. (batches.md#states)
  subject: state
  dialect: framed
  steps:
    - begin: {shard: 1, txid: 4}
    - complete
    - expect:
        emits:
          - {value: [begin, 1, 0], anchors: [0]}
          - {value: [update, []], anchors: [0]}
          - {value: [commit, 1, 4, 1, 9, 5, j], anchors: [0]}
        acks: [0]
    - begin: {shard: 1, txid: 4, attempt: 2}
    - complete
    - expect:
        emits:
          - {value: [begin, 2, 1], anchors: [1]}
          - {value: [update, []], anchors: [1]}
          - {value: [commit, 1, 4, 2, 9, 5, j], anchors: [1]}
        acks: [1]
    - begin: {shard: 1, txid: 6}
    - complete
    - expect:
        emits:
          - {value: [begin, 3, 2], anchors: [2]}
          - {value: [update, []], anchors: [2]}
          - {value: [commit, 1, 6, 1, 9, 5, j], anchors: [2]}
        acks: [2]

- name: forget
  rule: At `forget` every instance is closed; a close hook that raises is only logged. (batches.md#states)
  subject: state
  dialect: framed
  steps:
    - begin: {shard: 0, txid: 1}
    - send: [[fail_close, cannot close]]
    - complete
    - expect:
        emits:
          - {value: [begin, 1, 0], anchors: [1]}
          - {value: [update, []], anchors: [1]}
          - {value: [commit, 0, 1, 1, 9, 5, j], anchors: [1]}
        acks: [0, 1]
    - begin: {shard: 1, txid: 1}
    - complete
    - expect:
        emits:
          - {value: [begin, 2, 0], anchors: [2]}
          - {value: [update, []], anchors: [2]}
          - {value: [commit, 1, 1, 1, 9, 5, j], anchors: [2]}
        acks: [2]
    - frame: {op: forget}
    - begin: {shard: 0, txid: 2}
    - complete
    - close
    - expect:
        emits:
          - {value: [begin, 3, 2], anchors: [3]}
          - {value: [update, []], anchors: [3]}
          - {value: [commit, 0, 2, 1, 9, 5, j], anchors: [3]}
        acks: [3]
        logs: [{level: error, text: cannot close}]

- name: an-error-discards-the-instance
  rule: A hook that raises fails the `complete`, no other runs for that share, and that shard's instance alone is replaced. (batches.md#a-share-of-a-batch, batches.md#states)
  subject: state
  dialect: framed
  conf: {conformance.fail_start: 4}
  steps:
    - begin: {shard: 0, txid: 1}
    - complete
    - expect:
        emits:
          - {value: [begin, 1, 0], anchors: [0]}
          - {value: [update, []], anchors: [0]}
          - {value: [commit, 0, 1, 1, 9, 5, j], anchors: [0]}
        acks: [0]
    - begin: {shard: 1, txid: 1}
    - complete
    - expect:
        emits:
          - {value: [begin, 2, 0], anchors: [1]}
          - {value: [update, []], anchors: [1]}
          - {value: [commit, 1, 1, 1, 9, 5, j], anchors: [1]}
        acks: [1]
    - begin: {shard: 1, txid: 2}
    - send: [[fail, in update]]
    - complete
    - expect: {emits: [{value: [begin, 2, 0], anchors: [3]}], acks: [2], fails: [{ids: [3], error: in update}]}
    - begin: {shard: 1, txid: 2, attempt: 2}
    - send: [[fail_last, in commit]]
    - complete
    - expect:
        emits: [{value: [begin, 3, 1], anchors: [5]}, {value: [update, []], anchors: [5]}]
        acks: [4]
        fails: [{ids: [5], error: in commit}]
    - begin: {shard: 1, txid: 2, attempt: 3}
    - complete
    - expect: {fails: [{ids: [6], error: start failed}]}
    - begin: {shard: 1, txid: 2, attempt: 4}
    - complete
    - expect:
        emits:
          - {value: [begin, 5, 2], anchors: [7]}
          - {value: [update, []], anchors: [7]}
          - {value: [commit, 1, 2, 4, 9, 5, j], anchors: [7]}
        acks: [7]
    - begin: {shard: 0, txid: 2, attempt: 4}
    - complete
    - expect:
        emits:
          - {value: [begin, 1, 2], anchors: [8]}
          - {value: [update, []], anchors: [8]}
          - {value: [commit, 0, 2, 4, 9, 5, j], anchors: [8]}
        acks: [8]

- name: abandoned-shares
  rule: A share with no `complete` is dropped at the next `begin` or at the end, and calls no hook. (batches.md#a-share-of-a-batch)
  subject: state
  dialect: framed
  steps:
    - begin: {shard: 2, txid: 1}
    - send: [[add, a]]
    - begin: {shard: 0, txid: 1, attempt: 2}
    - send: [[add, b]]
    - complete
    - begin: {shard: 0, txid: 2}
    - send: [[add, c]]
    - close
    - expect:
        emits:
          - {value: [begin, 1, 0], anchors: [2]}
          - {value: [update, [b]], anchors: [2]}
          - {value: [commit, 0, 1, 2, 9, 5, j], anchors: [2]}
        acks: [0, 1, 2, 3]

- name: fatal
  rule: A state can stop the run, as it must when its store belongs to another journal. (batches.md#a-share-of-a-batch)
  subject: state
  dialect: framed
  steps:
    - begin: {shard: 0, txid: 1}
    - send: [[fatal, another journal]]
    - expect: {acks: [0]}
    - complete
    - expect: {emits: [{value: [begin, 1, 0], anchors: [1]}], fatal: another journal}

- name: not-offered
  rule: A state that is not offered `state` reports `fatal`, and names that key. (batches.md#the-offer-and-the-kind)
  subject: state
  dialect: framed
  offer: {state: null}
  steps:
    - expect: {fatal: state}

- name: final
  rule: A batch is final only if its `begin` says so. (batches.md#a-share-of-a-batch)
  subject: state
  dialect: framed
  needs: final
  steps:
    - begin: {shard: 0, txid: 1}
    - send: [[final, null]]
    - complete
    - begin: {shard: 0, txid: 2, final: true}
    - send: [[final, null]]
    - complete
    - expect:
        emits:
          - {value: [begin, 1, 0], anchors: [1]}
          - {value: [update, [false]], anchors: [1]}
          - {value: [commit, 0, 1, 1, 9, 5, j], anchors: [1]}
          - {value: [begin, 1, 0], anchors: [3]}
          - {value: [update, [true]], anchors: [3]}
          - {value: [commit, 0, 2, 1, 9, 5, j], anchors: [3]}
        acks: [0, 1, 2, 3]
