- name: passed-on
  rule: A decimal that a bolt passes on keeps its digits, at any depth. (values.md#decimals)
  dialect: framed
  needs: decimals
  offer: {decimals: true, values: true}
  steps:
    - echo: [a, 0.5]
    - echo:
        - {$decimal: "90071992547409.93"}
        - {$decimal: "1.234567890123456789"}
        - {$decimal: "9007199254740993.0"}
        - {$decimal: "19.90"}
        - {$decimal: "-0.00"}
        - {$decimal: "1.50E+3"}
        - {$decimal: "1e400"}
        - {$decimal: "1e-400"}
        - {$decimal: "18446744073709551616"}
        - {$decimal: "-9223372036854775809"}
        - {$decimal: {$text: ["12345678", 512]}}
        - [1, {a: [{$decimal: "1.50"}, "1.50", 2.5, {$bytes: AP8=}], b: {$map: {$float: {$decimal: "2.00"}}}}]
    - echo: [b, 19.9]

- name: one-float-for-several
  rule: Numbers that share their nearest float never get each other's digits. (values.md#decimals)
  dialect: framed
  needs: decimals
  offer: {decimals: true}
  steps:
    - echo: [{$decimal: "0.10"}, 0.1, {$decimal: "0.10000000000000001"}]
    - echo:
        - [{$decimal: "0.10"}, 0.1, {$decimal: "0.10000000000000001"}]
        - [{price: {$decimal: "90071992547409.93"}}, {price: {$decimal: "90071992547409.94000"}}]

- name: read-as-a-float
  rule: The user's code sees a decimal as a float, or as an integer if it is written as one, and what it computes is a float. (values.md#decimals)
  dialect: framed
  needs: decimals
  offer: {decimals: true}
  steps:
    - send: [[kind, {$decimal: "19.90"}], [kind, {$decimal: "18446744073709551616"}], [half, {$decimal: "19.90"}]]
    - expect:
        emits: [{value: float, anchors: [0]}, {value: integer, anchors: [1]}, {value: 9.95, anchors: [2]}]
        acks: [0, 1, 2]

- name: read-and-emitted-exactly
  rule: The user's code can read a number exactly, and emit its language's exact types. (values.md#decimals)
  dialect: framed
  needs: decimals
  offer: {decimals: true}
  steps:
    - send:
        - [negate, {$decimal: "1.234567890123456789"}]
        - [negate, {$decimal: "-90071992547409.93"}]
        - [negate, 18446744073709551615]
    - expect:
        emits:
          - {value: {$decimal: "-1.234567890123456789"}, anchors: [0]}
          - {value: {$decimal: "90071992547409.93"}, anchors: [1]}
          - {value: {$decimal: "-18446744073709551615"}, anchors: [2]}
        acks: [0, 1, 2]

- name: every-ext-form
  rule: The host passes a decimal on as another component wrote it, so a reader takes every ext form. (values.md#decimals)
  dialect: framed
  codec: msgpack
  needs: decimals
  offer: {decimals: true}
  steps:
    - send: [[echo, {$msgpack: [0x92, 0xc8, 0, 4, 1, 0x31, 0x2e, 0x35, 0x30, 0xc9, 0, 0, 0, 4, 1, 0x32, 0x2e, 0x35, 0x30]}]]
    - expect: {emits: [{value: [{$decimal: "1.50"}, {$decimal: "2.50"}], anchors: [0]}], acks: [0]}

- name: kept-for-later
  rule: A kept tuple's decimals keep their digits when they are emitted later. (values.md#decimals)
  subject: manual
  dialect: framed
  needs: decimals
  offer: {decimals: true}
  steps:
    - send: [[keep, {$decimal: "0.10"}], [keep, {$decimal: "0.10000000000000001"}]]
    - expect: {}
    - send: [[keep, 0.1]]
    - expect: {}
    - send: [[pass, a]]
    - expect:
        emits:
          - {value: {$decimal: "0.10"}, anchors: [0]}
          - {value: {$decimal: "0.10000000000000001"}, anchors: [1]}
          - {value: 0.1, anchors: [2]}
          - {value: a, anchors: [3]}
        acks: [0, 1, 2, 3]

- name: concurrent
  rule: Handlers that run at once each keep the digits of their own tuple. (values.md#decimals)
  subject: concurrent
  dialect: framed
  needs: decimals
  offer: {decimals: true, concurrency: 3}
  steps:
    - send: [[echo, {$decimal: "0.10"}], [echo, 0.1], [echo, {$decimal: "0.100"}]]
    - expect:
        any_order: true
        emits: [{value: {$decimal: "0.10"}, anchors: [0]}, {value: 0.1, anchors: [1]}, {value: {$decimal: "0.100"}, anchors: [2]}]
        acks: [0, 1, 2]

- name: from-a-batch
  rule: Decimals keep their digits in what a batching bolt emits. (values.md#decimals)
  subject: batching
  dialect: framed
  needs: decimals
  offer: {decimals: true, batch: {size: 3, age_ms: 600000}}
  steps:
    - send: [[a, {price: 0.1}]]
    - send: [[a, {$decimal: "19.90"}], [a, {price: {$decimal: "0.10000000000000001"}}]]
    - expect:
        emits: [{value: [{price: 0.1}, {$decimal: "19.90"}, {price: {$decimal: "0.10000000000000001"}}], anchors: [0, 1, 2]}]
        acks: [0, 1, 2]

- name: from-an-aggregator
  rule: Decimals keep their digits in an aggregator's result. (values.md#decimals)
  subject: aggregator
  dialect: framed
  needs: decimals
  offer: {decimals: true}
  steps:
    - begin: {txid: 1}
    - send: [[add, {price: 0.1}]]
    - send: [[add, {$decimal: "90071992547409.93"}], [echo, {$decimal: "2.50"}], [add, {price: {$decimal: "0.10"}}]]
    - send: [[add, a]]
    - complete
    - expect:
        emits:
          - {value: {$decimal: "2.50"}, anchors: [2]}
          - {value: [1, 1, 9, 5, j, [{price: 0.1}, {$decimal: "90071992547409.93"}, {price: {$decimal: "0.10"}}, a]], anchors: [5]}
        acks: [0, 1, 2, 3, 4, 5]
    - begin: {txid: 2}
    - send: [[add, 2.5]]
    - complete
    - expect: {emits: [{value: [2, 1, 9, 5, j, [2.5]], anchors: [7]}], acks: [6, 7]}

- name: from-a-state
  rule: Decimals keep their digits in what a state emits. (values.md#decimals)
  subject: state
  dialect: framed
  needs: decimals
  offer: {decimals: true}
  steps:
    - begin: {shard: 0, txid: 1}
    - send: [[add, {$decimal: "90071992547409.93"}]]
    - send: [[add, 1.5]]
    - complete
    - expect:
        emits:
          - {value: [begin, 1, 0], anchors: [2]}
          - {value: [update, [{$decimal: "90071992547409.93"}, 1.5]], anchors: [2]}
          - {value: [commit, 0, 1, 1, 9, 5, j], anchors: [2]}
        acks: [0, 1, 2]
