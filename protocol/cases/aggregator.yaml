- name: shares
  rule: An aggregator starts each share afresh, acks its tuples, and anchors its result to the `complete`, in an empty share too. (batches.md#a-share-of-a-batch, batches.md#aggregators)
  subject: aggregator
  dialect: framed
  offer: {concurrency: 4}
  steps:
    - begin: {txid: 17, attempt: 2, time: 1767225600000, watermark: 1767225595000, journal_id: 5f0c1e9a, future: 1}
    - send: [[add, a], [echo, b]]
    - expect: {emits: [{value: b, anchors: [1]}], acks: [0, 1]}
    - tick
    - frame: {op: flush}
    - frame: {op: forget}
    - send: [[add, c]]
    - complete
    - expect: {emits: [{value: [17, 2, 1767225600000, 1767225595000, 5f0c1e9a, [a, c]], anchors: [4]}], acks: [3, 4]}
    - begin: {txid: 18}
    - complete
    - expect: {emits: [{value: [18, 1, 9, 5, j, []], anchors: [5]}], acks: [5]}

- name: abandoned-shares
  rule: A share with no `complete` is dropped at the next `begin` or at the end, with its error, and calls no hook. (batches.md#a-share-of-a-batch)
  subject: aggregator
  dialect: framed
  steps:
    - begin: {txid: 1}
    - send: [[add, a], [fail, forgotten]]
    - begin: {txid: 1, attempt: 2}
    - send: [[add, b]]
    - complete
    - begin: {txid: 2}
    - send: [[add, c]]
    - close
    - expect: {emits: [{value: [1, 2, 9, 5, j, [b]], anchors: [3]}], acks: [0, 1, 2, 3, 4]}

- name: an-error-fails-the-complete
  rule: After a hook has raised no other runs for that share; its tuples are acked, and its `complete` fails with the first error. (batches.md#a-share-of-a-batch)
  subject: aggregator
  dialect: framed
  steps:
    - begin: {txid: 1}
    - send: [[add, a], [fail, the first], [echo, b], [fail, the second]]
    - complete
    - expect: {acks: [0, 1, 2, 3], fails: [{ids: [4], error: the first}]}
    - begin: {txid: 1, attempt: 2, journal_id: fail}
    - send: [[echo, c]]
    - complete
    - expect: {acks: [5], fails: [{ids: [6], error: init failed}]}
    - begin: {txid: 1, attempt: 3}
    - send: [[fail_last, at the end]]
    - complete
    - expect: {acks: [7], fails: [{ids: [8], error: at the end}]}
    - begin: {txid: 1, attempt: 4}
    - complete
    - expect: {emits: [{value: [1, 4, 9, 5, j, []], anchors: [9]}], acks: [9]}

- name: fatal
  rule: A fatal error does not wait for the `complete`. (batches.md#a-share-of-a-batch)
  subject: aggregator
  dialect: framed
  steps:
    - begin: {txid: 1}
    - send: [[fatal, no licence]]
    - expect: {fatal: no licence}

- name: not-offered
  rule: An aggregator that is not offered `exactly_once` reports `fatal`, and names that key. (batches.md#the-offer-and-the-kind)
  subject: aggregator
  dialect: framed
  offer: {exactly_once: null}
  steps:
    - expect: {fatal: exactly_once}

- name: final
  rule: A batch is final only if its `begin` says so. (batches.md#a-share-of-a-batch)
  subject: aggregator
  dialect: framed
  needs: final
  steps:
    - begin: {txid: 1}
    - send: [[final, null]]
    - complete
    - begin: {txid: 2, final: true}
    - send: [[final, null]]
    - complete
    - expect:
        emits: [{value: [1, 1, 9, 5, j, [false]], anchors: [1]}, {value: [2, 1, 9, 5, j, [true]], anchors: [3]}]
        acks: [0, 1, 2, 3]
