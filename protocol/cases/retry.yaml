- name: after-a-delay
  rule: A handler that asks to try later fails its tuple with `retry_after_ms`, a whole number, and others go on. (framed.md#try-later)
  dialect: framed
  needs: retry
  offer: {retry: true}
  steps:
    - send: [[retry, 1500], [echo, a], [retry, 0], [retry, 4350], [fail, plainly]]
    - expect:
        emits: [{value: a, anchors: [1]}]
        acks: [1]
        fails:
          - {ids: [0], retry_after_ms: 1500}
          - {ids: [2], retry_after_ms: 0}
          - {ids: [3], retry_after_ms: 4350}
          - {ids: [4], error: plainly}

- name: not-offered
  rule: Where the offer has no `retry`, or there is no offer, asking to try later is a plain failure. (framed.md#try-later, classic.md#bolts)
  needs: retry
  steps:
    - send: [[retry, 1500]]
    - expect: {fails: [{ids: [0]}]}

- name: by-hand
  rule: A bolt that acks by hand can have a tuple that it kept tried later. (framed.md#try-later)
  subject: manual
  dialect: framed
  needs: retry
  offer: {retry: true}
  steps:
    - send: [[keep, null], [retry, 250]]
    - expect: {fails: [{ids: [0], retry_after_ms: 250}, {ids: [1], retry_after_ms: 250}]}

- name: a-whole-batch
  rule: A batch whose handler asks to try later fails as one, with `retry_after_ms`. (framed.md#try-later)
  subject: batching
  dialect: framed
  needs: retry
  offer: {retry: true, batch: {size: 2, age_ms: 600000}}
  steps:
    - send: [[retry, 2000], [retry, 1]]
    - expect: {fails: [{ids: [0, 1], retry_after_ms: 2000}]}
