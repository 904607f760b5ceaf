- name: raising-fails-one-tuple
  rule: A handler that raises fails its own tuple alone, with the error's text, and the bolt carries on. (framed.md#tuples, classic.md#bolts)
  steps:
    - send: [[echo, a], [fail, "bad é"], [fail, "bad é"], [echo, b]]
    - expect:
        emits: [{value: a, anchors: [0]}, {value: b, anchors: [3]}]
        fails: [{ids: [1], error: "bad é"}, {ids: [2], error: "bad é"}]
        acks: [0, 3]

- name: reject
  rule: A rejection is a failure with `reject`, and an ordinary error is not. (framed.md#tuples)
  dialect: framed
  steps:
    - send: [[reject, no such user], [fail, try again]]
    - expect: {fails: [{ids: [0], error: no such user, reject: true}, {ids: [1], error: try again}]}

- name: unencodable-value
  rule: What is not a value raises inside emit, fails that tuple, and leaves the other emits whole. (framed.md#slips)
  dialect: framed
  steps:
    - send: [[echo, a], [unencodable, null], [echo, b]]
    - expect:
        emits: [{value: a, anchors: [0]}, {value: b, anchors: [2]}]
        fails: [{ids: [1]}]
        acks: [0, 2]

- name: fatal
  rule: A fatal error is reported as `fatal`, and its tuple is not acked. (framed.md#in-any-report)
  dialect: framed
  steps:
    - send: [[fatal, the licence has expired]]
    - expect: {fatal: the licence has expired}
