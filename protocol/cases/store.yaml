- name: new-or-stored
  rule: A batch is new if the stored txid is lower, or the store is empty and nothing was written to it. (batches.md#checking-the-store)
  subject: state
  dialect: framed
  needs: is_new
  steps:
    - begin: {shard: 0, txid: 7}
    - send: [[stored, [null, null]]]
    - complete
    - expect:
        emits:
          - {value: [begin, 1, 0], anchors: [1]}
          - {value: [update, [true]], anchors: [1]}
          - {value: [commit, 0, 7, 1, 9, 5, j], anchors: [1]}
        acks: [0, 1]
    - begin: {shard: 1, txid: 7, last_written: 4}
    - send: [[stored, [j, 4]], [stored, [j, 6]], [stored, [j, 7]], [stored, [j, 8]]]
    - complete
    - expect:
        emits:
          - {value: [begin, 2, 0], anchors: [6]}
          - {value: [update, [true, true, false, false]], anchors: [6]}
          - {value: [commit, 1, 7, 1, 9, 5, j], anchors: [6]}
        acks: [2, 3, 4, 5, 6]

- name: a-journal-in-memory
  rule: A journal that is not durable stops no run, and knows a repeat only by its own txids. (batches.md#checking-the-store)
  subject: state
  dialect: framed
  needs: is_new
  steps:
    - begin: {shard: 0, txid: 7, last_written: 4, durable: false}
    - send: [[stored, [other, 9]], [stored, [null, null]], [stored, [j, 3]], [stored, [j, 7]]]
    - complete
    - expect:
        emits:
          - {value: [begin, 1, 0], anchors: [4]}
          - {value: [update, [true, true, true, false]], anchors: [4]}
          - {value: [commit, 0, 7, 1, 9, 5, j], anchors: [4]}
        acks: [0, 1, 2, 3, 4]

- name: behind
  rule: A store that is behind `last_written` stops the run. (batches.md#checking-the-store)
  subject: state
  dialect: framed
  needs: is_new
  steps:
    - begin: {shard: 0, txid: 7, last_written: 4}
    - send: [[stored, [j, 3]]]
    - expect: {acks: [0]}
    - complete
    - expect: {emits: [{value: [begin, 1, 0], anchors: [1]}], fatal: lost data}

- name: emptied
  rule: An empty store stops the run if a batch was written to it. (batches.md#checking-the-store)
  subject: state
  dialect: framed
  needs: is_new
  steps:
    - begin: {shard: 0, txid: 7, last_written: 4}
    - send: [[stored, [null, null]]]
    - expect: {acks: [0]}
    - complete
    - expect: {emits: [{value: [begin, 1, 0], anchors: [1]}], fatal: lost data}

- name: another-journal
  rule: A store of another journal stops the run. (batches.md#checking-the-store)
  subject: state
  dialect: framed
  needs: is_new
  steps:
    - begin: {shard: 0, txid: 7}
    - send: [[stored, [other, 3]]]
    - expect: {acks: [0]}
    - complete
    - expect: {emits: [{value: [begin, 1, 0], anchors: [1]}], fatal: another journal}

- name: left-out
  rule: A state that commits tuples without the check is warned, and goes on. (batches.md#checking-the-store)
  subject: state
  dialect: framed
  needs: is_new
  steps:
    - begin: {shard: 0, txid: 1}
    - send: [[add, a]]
    - complete
    - expect:
        emits:
          - {value: [begin, 1, 0], anchors: [1]}
          - {value: [update, [a]], anchors: [1]}
          - {value: [commit, 0, 1, 1, 9, 5, j], anchors: [1]}
        acks: [0, 1]
        logs: [{level: warn, text: stored txid}]
