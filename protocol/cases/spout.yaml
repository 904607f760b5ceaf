- name: outcomes-reach-the-hooks
  rule: A spout syncs each command once, emits no more than it is asked for, and gives its hooks the user's own ids. (framed.md#spouts, classic.md#spouts)
  subject: spout
  conf: {conformance.count: 9}
  steps:
    - activate
    - next: 3
    - expect:
        emits:
          - {value: [activate], stream: other}
          - {value: 0, tracked: true}
          - {value: 1, tracked: true}
          - {value: 2, tracked: true}
    - fail: [1]
    - next: 2
    - expect: {emits: [{value: [fail, id-1], stream: other}, {value: 3, tracked: true}, {value: 4, tracked: true}]}
    - deactivate
    - ack: [0, 2, 3]
    - expect:
        emits:
          - {value: [deactivate], stream: other}
          - {value: [ack, id-0], stream: other}
          - {value: [ack, id-2], stream: other}
          - {value: [ack, id-3], stream: other}

- name: untracked-and-ended
  rule: A tuple with no id is untracked, and a framed spout with nothing more to emit says `ended`. (framed.md#spouts, classic.md#spouts)
  subject: spout
  conf: {conformance.count: 1}
  steps:
    - activate
    - exhaust
    - expect: {emits: [{value: [activate], stream: other}, {value: 0, tracked: true}, {value: untracked}]}
    - ack: [0]
    - expect: {emits: [{value: [ack, id-0], stream: other}]}
