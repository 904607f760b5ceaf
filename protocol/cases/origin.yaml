- name: each-tuple-has-its-own
  rule: A tuple's origin is its entry in `origins`, with just the keys that came; a null, or a frame without `origins`, gives none. (framed.md#origins, values.md)
  dialect: framed
  needs: origin
  steps:
    - send_with:
        tuples: [[origin, null], [origin, null], [origin, null]]
        with:
          origins:
            - {topic: orders, partition: 3, offset: 9007199254740993, headers: {trace: {$bytes: AP8=}}}
            - null
            - {offset: 0}
    - send: [[origin, null]]
    - expect:
        emits:
          - {value: {topic: orders, partition: 3, offset: 9007199254740993, headers: {trace: {$bytes: AP8=}}}, anchors: [0]}
          - {value: null, anchors: [1]}
          - {value: {offset: 0}, anchors: [2]}
          - {value: null, anchors: [3]}
        acks: [0, 1, 2, 3]

- name: with-handlers-at-once
  rule: An origin stays with its tuple when handlers run at once. (framed.md#origins)
  subject: concurrent
  dialect: framed
  needs: origin
  offer: {concurrency: 2}
  steps:
    - send: [[origin, null]]
    - send_with: {tuples: [[origin, null], [origin, null]], with: {origins: [{offset: 7}, {offset: 8}]}}
    - expect:
        any_order: true
        emits: [{value: null, anchors: [0]}, {value: {offset: 7}, anchors: [1]}, {value: {offset: 8}, anchors: [2]}]
        acks: [0, 1, 2]
