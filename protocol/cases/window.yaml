- name: parts
  rule: A new part starts from `init`, any other from its accumulator, and the result has the accumulator wrapped. (keyed.md#window-bolts)
  subject: window
  dialect: framed
  offer: {concurrency: 4, values: true}
  steps:
    - turns:
        - [[de], null, [[0, 1, [add, a]], [1, 1767225600000, [whoami, null]]]]
        - [[fr], [[x]], [[0, 1, [add, {$bytes: AP8=}]]]]
        - [[it], null, [[0, 1, [add, c]]]]
    - expect:
        results:
          - {id: 0, value: [[init, a, [second, side, 1767225600000]]]}
          - {id: 1, value: [[x, {$bytes: AP8=}]]}
          - {id: 2, value: [[init, c]]}

- name: any-accumulator
  rule: The accumulator is what `add` returns. Nil is one too, and is no new part. (keyed.md#window-bolts)
  subject: window
  dialect: framed
  steps:
    - turns:
        - [[de], null, [[0, 1, [set, 0]]]]
        - [[fr], [1], [[0, 1, [set, null]]]]
        - [[it], [null], [[merge, null], [result, 0, 10]]]
    - expect:
        results: [{id: 0, value: [0]}, {id: 1, value: [null]}, {id: 2, emits: [[1, default, [[it], 0, 10, [null, null]]]]}]

- name: merge-and-result
  rule: The accumulator is merged with each other part in turn, and `result` emits with the window's key, start and end. (keyed.md#window-bolts)
  subject: window
  dialect: framed
  steps:
    - turns:
        - [[de, 1], [3], [[merge, 4], [merge, [5]], [result, 1767225600000, 1767225660000]]]
        - [[], [a], [[result, -10, 0]]]
        - [[fr], [a], [[merge, b], [0, 1, [add, c]]]]
    - expect:
        results:
          - {id: 0, emits: [[2, default, [[de, 1], 1767225600000, 1767225660000, [[3, 4], [5]]]]]}
          - {id: 1, emits: [[0, default, [[], -10, 0, a]]]}
          - {id: 2, value: [[a, b, c]]}

- name: a-failure-drops-the-turn
  rule: A call that raises fails its turn, names itself in `call`, and leaves nothing for the next turn. (keyed.md#failures)
  subject: window
  dialect: framed
  steps:
    - turns:
        - [[a], null, [[0, 1, [add, a]], [0, 1, [fail, bad é]], [0, 1, [fatal, too far]]]]
        - [[b], [fail], [[result, 0, 10]]]
        - [[c], null, [[0, 1, [add, c]]]]
        - [[d], null, [[0, 1, [reject, no such page]]]]
    - expect:
        results: [{id: 2, value: [[init, c]]}]
        fails:
          - {ids: [0], call: 1, error: bad é}
          - {ids: [1], call: 0, error: result failed}
          - {ids: [3], call: 0, error: no such page, reject: true}

- name: only-result-emits
  rule: An adapter refuses an emit from `add`, also after a `result`. (keyed.md#window-bolts)
  subject: window
  dialect: framed
  steps:
    - turns: [[[a], [1], [[result, 0, 10]]], [[b], null, [[0, 1, [add, a]], [0, 1, [echo, b]]]]]
    - expect: {results: [{id: 0, emits: [[0, default, [[a], 0, 10, 1]]]}], fails: [{ids: [1], call: 1}]}

- name: transient
  rule: A turn's failure is transient as a tuple's is. (keyed.md#failures)
  subject: window
  dialect: framed
  needs: transient
  steps:
    - turns: [[[a], null, [[0, 1, [transient, listed]]]]]
    - expect: {fails: [{ids: [0], call: 0, transient: true}]}

- name: fatal
  rule: A fatal error in a call stops the run. (keyed.md#failures, framed.md#in-any-report)
  subject: window
  dialect: framed
  steps:
    - turns: [[[a], null, [[0, 1, [fatal, no licence]]]]]
    - expect: {fatal: no licence}

- name: decimals
  rule: Decimals keep their digits in accumulators and in what `result` emits. (keyed.md#turns, values.md#decimals)
  subject: window
  dialect: framed
  needs: decimals
  offer: {decimals: true}
  steps:
    - turns:
        - [[a], [[{$decimal: "19.90"}]], [[0, 1, [add, {$decimal: "90071992547409.93"}]]]]
        - [[b], [{$decimal: "1.10"}], [[merge, {$decimal: "2.20"}], [result, 0, 10]]]
    - expect:
        results:
          - {id: 0, value: [[{$decimal: "19.90"}, {$decimal: "90071992547409.93"}]]}
          - {id: 1, emits: [[1, default, [[b], 0, 10, [{$decimal: "1.10"}, {$decimal: "2.20"}]]]]}

- name: not-offered
  rule: A window bolt that is not offered `window` reports `fatal`, and names that key. (keyed.md#the-offer-and-the-kind)
  subject: window
  dialect: framed
  offer: {window: null}
  steps:
    - expect: {fatal: window}
