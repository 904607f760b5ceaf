- name: print-is-harmless
  rule: Nothing but the protocol reaches standard output, even from a child process. (README.md)
  steps:
    - send: [[print, hello]]
    - expect: {acks: [0]}
    - echo: [after]

- name: logs
  rule: A log line reaches the host with its level. (framed.md#in-any-report, classic.md#bolts)
  steps:
    - send: [[log, "100% slow é"]]
    - expect: {logs: [{level: warn, text: "100% slow é"}], acks: [0]}

- name: metrics
  rule: A counter gives what was added since the last report, a gauge its latest value, a histogram its new values. (framed.md#in-any-report)
  dialect: framed
  needs: metrics
  steps:
    - send: [[metrics, 3], [metrics, 4]]
    - expect: {acks: [0, 1]}
    - send: [[metrics, 1.5]]
    - close
    - expect:
        acks: [2]
        metrics: {counter seen: [8.5], gauge level: [1.5], histogram size: [3, 4, 1.5]}

- name: extend
  rule: A handler can put off its timeouts with `extend_ms`. (framed.md#in-any-report)
  dialect: framed
  steps:
    - send: [[extend, 90000]]
    - expect: {extend_ms: 90000, acks: [0]}
