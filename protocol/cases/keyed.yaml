- name: turns
  rule: Each turn starts from the value that it came with, and its result has the value after its calls. (keyed.md#turns, keyed.md#results)
  subject: keyed
  dialect: framed
  offer: {concurrency: 4, values: true}
  steps:
    - turns:
        - [[ann], 40, [[0, 1, [get, null]], [0, 2, [set, 41]], [0, 3, [get, null]]]]
        - [[bob], null, [[0, 4, [get, null]]]]
        - [[cy], [a], [[0, 5, [push, b]], [0, 6, [push, c]]]]
        - [[di], 7, [[0, 7, [set, null]]]]
    - expect:
        results:
          - {id: 0, value: 41, emits: [[0, default, 40], [2, default, 41]]}
          - {id: 1, emits: [[0, default, null]]}
          - {id: 2, value: [a, b, c]}
          - {id: 3}
    - turns: [[[ann], 9, [[0, 8, [other, x]], [0, 9, [get, null]]]]]
    - turns: [[[cy], null, [[0, 9, [set, false]]]]]
    - close
    - expect: {results: [{id: 4, value: 9, emits: [[0, other, x], [1, default, 9]]}, {id: 5, value: false}]}

- name: keys-inputs-and-times
  rule: A call's tuple has the input of that index in the offer, and the call's time. (keyed.md#turns)
  subject: keyed
  dialect: framed
  offer: {keyed: {inputs: [[second, side], [feeder, default]]}}
  steps:
    - turns:
        - [[a, 1, {$bytes: AP8=}], null, [[1, 1767225600000, [whoami, null]], [0, -5, [whoami, null]], [1, 0, [whoami, null]]]]
        - [[], null, [[0, 7, [whoami, null]]]]
    - expect:
        results:
          - id: 0
            emits:
              - [0, default, [[a, 1, {$bytes: AP8=}], feeder, default, 1767225600000]]
              - [1, default, [[a, 1, {$bytes: AP8=}], second, side, -5]]
              - [2, default, [[a, 1, {$bytes: AP8=}], feeder, default, 0]]
          - {id: 1, emits: [[0, default, [[], second, side, 7]]]}

- name: values
  rule: A key's value may be any value, and comes back as it went. (keyed.md#results, values.md)
  subject: keyed
  dialect: framed
  steps:
    - turns:
        - [[a], &all [0, 1.0, -0.0, 18446744073709551615, "", é, {$bytes: AP8=}, {$float: NaN}, {k: [null]}, {$map: {$bytes: text}}], [[0, 1, [get, null]]]]
        - [[b], null, [[0, 1, [set, *all]]]]
        - [[c], 1, [[0, 1, [set, 1.0]]]]
        - [[d], 1, [[0, 1, [set, {$bytes: AP8=}]]]]
        - [[e], 1, [[0, 1, [set, {$float: Infinity}]]]]
    - expect:
        results:
          - {id: 0, value: *all, emits: [[0, default, *all]]}
          - {id: 1, value: *all}
          - {id: 2, value: 1.0}
          - {id: 3, value: {$bytes: AP8=}}
          - {id: 4, value: {$float: Infinity}}

- name: timers
  rule: A timer takes the place of any with its name, and a timer's call has its name and time. (keyed.md#turns, keyed.md#results)
  subject: keyed
  dialect: framed
  steps:
    - stored: {timers: {old: [90, event]}}
    - turns:
        - [[a], null, [[0, 1, [timer, [due, 5, event]]], [0, 2, [timer, [due, 1767225600000, event]]], [0, 3, [timer, [wall, 7, batch]]]]]
        - [[b], null, [[0, 1, [timer, [due, 5, event]]], [0, 2, [cancel, due]], [0, 3, [cancel, old]]]]
        - [[c], 4, [[due, 20], [0, 21, [set, 5]]]]
        - [[d], null, [[again, 30]]]
    - expect:
        results:
          - {id: 0, timers: {old: [90, event], due: [1767225600000, event], wall: [7, batch]}}
          - {id: 1, timers: {}}
          - {id: 2, value: 5, emits: [[0, default, [due, 20, [c], 4]]]}
          - {id: 3, emits: [[0, default, [again, 30, [d], null]]], timers: {old: [90, event], again: [40, event]}}

- name: clear
  rule: Clearing removes the value, the timers, the lists and the maps, and leaves the emits and what is written after it. (keyed.md#results)
  subject: keyed
  dialect: framed
  steps:
    - stored: {timers: {old: [90, event]}, lists: {log: [a]}, maps: {seen: [[x, 1]]}}
    - turns:
        - [[a], 4, [[0, 1, [echo, kept]], [0, 1, [timer, [due, 5, event]]], [0, 1, [append, [log, b]]], [0, 2, [clear, null]]]]
        - [[b], 4, [[0, 1, [clear, null]], [0, 2, [timer, [due, 5, event]]], [0, 2, [append, [log, b]]], [0, 2, [set, 6]]]]
    - expect:
        results:
          - {id: 0, emits: [[0, default, kept]], timers: {}, lists: {}, maps: {}}
          - {id: 1, value: 6, timers: {due: [5, event]}, lists: {log: [b]}, maps: {}}

- name: stopping-early
  rule: A turn ends before a call that is later than an `event` timer that the turn has set. (keyed.md#results)
  subject: keyed
  dialect: framed
  steps:
    - turns:
        - [[a], null, [[0, 1, [timer, [due, 5, event]]], [0, 2, [timer, [later, 50, event]]], [0, 5, [set, 1]], [0, 6, [set, 2]]]]
        - [[b], null, [[0, 10, [set, 1]], [0, 11, [set, 2]]]]
        - [[c], null, [[0, 1, [timer, [wall, 2, batch]]], [0, 6, [set, 2]]]]
        - [[d], null, [[again, 30], [0, 41, [set, 2]]]]
        - [[e], null, [[0, 1, [timer, [due, 5, event]]], [later, 6]]]
    - expect:
        results:
          - {id: 0, value: 1, done: 3, timers: {due: [5, event], later: [50, event]}}
          - {id: 1, value: 2}
          - {id: 2, value: 2, timers: {wall: [2, batch]}}
          - {id: 3, done: 1, emits: [[0, default, [again, 30, [d], null]]], timers: {again: [40, event]}}
          - {id: 4, done: 1, timers: {due: [5, event]}}

- name: stopping-after-a-fetch
  rule: A timer still ends its turn early when a fetch has carried it to the host. (keyed.md#results, keyed.md#reading-lists-and-maps)
  subject: keyed
  dialect: framed
  steps:
    - turns: [[[a], null, [[0, 1, [timer, [due, 5, event]]], [0, 2, [lookup, [seen, x]]], [0, 6, [set, 2]]]]]
    - expect: {results: [{id: 0, done: 2, reads: true, emits: [[1, default, []]], timers: {due: [5, event]}}]}

- name: a-failure-drops-the-turn
  rule: A call that raises fails its turn, names itself in `call`, and leaves nothing for the next turn. (keyed.md#failures)
  subject: keyed
  dialect: framed
  steps:
    - turns:
        - [[a], [x], [[0, 1, [echo, lost]], [0, 1, [push, y]], [0, 1, [timer, [due, 5, event]]], [0, 2, [fail, bad é]], [0, 3, [fatal, too far]]]]
        - [[b], null, [[0, 1, [get, null]]]]
        - [[c], 1, [[fail, 5]]]
        - [[d], 1, [[0, 1, [set, 2]], [0, 1, [reject, no such user]]]]
        - [[e], 1, [[0, 1, [set, 2]], [0, 1, [unencodable, null]], [0, 3, [fatal, too far]]]]
        - [[f], 1, [[0, 1, [set, 2]]]]
    - expect:
        results: [{id: 1, emits: [[0, default, null]]}, {id: 5, value: 2}]
        fails:
          - {ids: [0], call: 3, error: bad é}
          - {ids: [2], call: 0, error: timer failed}
          - {ids: [3], call: 1, error: no such user, reject: true}
          - {ids: [4], call: 1}

- name: a-value-that-cannot-be-written
  rule: A value that cannot be written fails its own turn and no other. (keyed.md#failures)
  subject: keyed
  dialect: framed
  steps:
    - turns:
        - [[a], 1, [[0, 1, [set, 2]]]]
        - [[b], 1, [[0, 1, [echo, lost]], [0, 1, [spoil, null]]]]
        - [[c], 1, [[0, 1, [spoil, null]]]]
        - [[d], 1, [[0, 1, [get, null]]]]
    - expect:
        results: [{id: 0, value: 2}, {id: 3, value: 1, emits: [[0, default, 1]]}]
        fails: [{ids: [1]}, {ids: [2]}]

- name: transient
  rule: A turn's failure is transient as a tuple's is. (keyed.md#failures)
  subject: keyed
  dialect: framed
  needs: transient
  steps:
    - turns: [[[a], 1, [[0, 1, [set, 2]], [0, 1, [transient, connection]]]], [[b], 1, [[0, 1, [transient, listed]]]]]
    - expect: {fails: [{ids: [0], call: 1, transient: true}, {ids: [1], call: 0, transient: true}]}

- name: try-later
  rule: A call may ask to be tried later. (keyed.md#failures)
  subject: keyed
  dialect: framed
  needs: retry
  offer: {retry: true}
  steps:
    - turns: [[[a], 1, [[0, 1, [set, 2]], [0, 1, [retry, 1500]]]]]
    - expect: {fails: [{ids: [0], call: 1, retry_after_ms: 1500}]}

- name: fatal
  rule: A fatal error in a call stops the run. (keyed.md#failures, framed.md#in-any-report)
  subject: keyed
  dialect: framed
  steps:
    - turns: [[[a], 1, [[0, 1, [fatal, no licence]]]]]
    - expect: {fatal: no licence}

- name: writes-make-no-read
  rule: Lists and maps are written, and cleared, without a fetch. (keyed.md#results)
  subject: keyed
  dialect: framed
  steps:
    - stored: {lists: {log: [a]}, maps: {seen: [[x, 1], [y, 2]]}}
    - turns:
        - [[a], null, [[0, 1, [append, [log, {$bytes: AP8=}]]], [0, 1, [append, [log, null]]], [0, 1, [append, [more, 1.0]]]]]
        - [[b], null, [[0, 1, [put, [seen, y, 3]]], [0, 1, [put, [seen, [1, z], null]]], [0, 1, [remove, [seen, x]]], [0, 1, [remove, [seen, absent]]]]]
        - [[c], null, [[0, 1, [append, [log, b]]], [0, 1, [drop_list, log]], [0, 1, [append, [log, c]]], [0, 1, [drop_map, seen]]]]
    - expect:
        results:
          - {id: 0, lists: {log: [a, {$bytes: AP8=}, null], more: [1.0]}}
          - {id: 1, maps: {seen: [[y, 3], [[1, z], null]]}}
          - {id: 2, lists: {log: [c]}, maps: {}}

- name: reading-a-list
  rule: A list is read page by page, with the turn's own writes, which are sent only once. (keyed.md#reading-lists-and-maps)
  subject: keyed
  dialect: framed
  steps:
    - stored: {lists: {log: [a, null, {$bytes: AP8=}, 1.0]}}
    - turns:
        - [[a], 1, [[0, 1, [echo, first]], [0, 1, [append, [log, e]]], [0, 1, [read_list, log]], [0, 1, [append, [log, f]]], [0, 1, [count_list, log]]]]
        - [[b], 2, [[0, 1, [read_list, none]], [0, 1, [count_list, log]], [0, 1, [clear, null]], [0, 1, [count_list, log]]]]
    - expect:
        results:
          - id: 0
            value: 1
            reads: true
            emits: [[0, default, first], [2, default, [a, null, {$bytes: AP8=}, 1.0, e]], [4, default, 6]]
            lists: {log: [a, null, {$bytes: AP8=}, 1.0, e, f]}
          - {id: 1, reads: true, emits: [[0, default, []], [1, default, 4], [3, default, 0]], lists: {}}

- name: reading-a-map
  rule: A map is read by key or page by page, with the turn's own writes. Its keys are compared as keys are. (keyed.md#reading-lists-and-maps, values.md#equal-keys)
  subject: keyed
  dialect: framed
  steps:
    - stored: {maps: {seen: [[1, one], [2, null], [x, {k: {$bytes: AP8=}}]]}}
    - turns:
        - [[a], null, [[0, 1, [lookup, [seen, 1.0]]], [0, 1, [lookup, [seen, true]]], [0, 1, [lookup, [seen, "1"]]], [0, 1, [lookup, [seen, 2]]]]]
        - [[b], null, [[0, 1, [put, [seen, y, 5]]], [0, 1, [remove, [seen, 1]]], [0, 1, [lookup, [seen, y]]], [0, 1, [lookup, [seen, 1]]], [0, 1, [count_map, seen]], [0, 1, [read_map, seen]]]]
    - expect:
        results:
          - {id: 0, reads: true, emits: [[0, default, [one]], [1, default, []], [2, default, []], [3, default, [null]]]}
          - id: 1
            reads: true
            emits: [[2, default, [5]], [3, default, []], [4, default, 3], [5, default, &left [[2, null], [x, {k: {$bytes: AP8=}}], [y, 5]]]]
            maps: {seen: *left}
    - stored: {maps: {seen: [[1, changed by another task]]}}
    - turns: [[[a], null, [[0, 1, [lookup, [seen, 1]]]]]]
    - expect: {results: [{id: 2, reads: true, emits: [[0, default, [changed by another task]]]}]}

- name: frames-set-aside
  rule: Frames that come ahead of `entries` are handled after the turn, in order. (keyed.md#reading-lists-and-maps)
  subject: keyed
  dialect: framed
  steps:
    - stored: {lists: {log: [a, b, c]}}
    - turns: [[[a], 1, [[0, 1, [set, 2]]]], [[b], 1, [[0, 1, [read_list, log]], [0, 2, [whoami, null]]]], [[c], 3, [[0, 1, [get, null]]]]]
    - frame: {op: future}
    - turns: [[[d], {$text: [x, 300000]}, [[0, 1, [count_list, log]]]]]
    - frame: {op: flush}
    - frame: {op: forget}
    - turns: [[[e], 5, [[0, 1, [get, null]]]]]
    - expect:
        results:
          - {id: 0, value: 2}
          - {id: 1, value: 1, reads: true, emits: [[0, default, [a, b, c]], [1, default, [[b], feeder, default, 2]]]}
          - {id: 2, value: 3, emits: [[0, default, 3]]}
          - {id: 3, value: {$text: [x, 300000]}, reads: true, emits: [[0, default, 3]]}
          - {id: 4, value: 5, emits: [[0, default, 5]]}

- name: a-failure-after-a-fetch
  rule: A turn that has fetched fails like any other. (keyed.md#reading-lists-and-maps, keyed.md#failures)
  subject: keyed
  dialect: framed
  steps:
    - turns:
        - [[a], 1, [[0, 1, [append, [log, a]]], [0, 1, [read_list, log]], [0, 1, [append, [log, b]]], [0, 1, [fail, too late]]]]
        - [[b], 1, [[0, 1, [read_list, log]]]]
    - expect:
        fails: [{ids: [0], call: 3, error: too late}]
        results: [{id: 1, value: 1, reads: true, emits: [[0, default, []]]}]

- name: changed-in-place-afterwards
  rule: An emit, an append and a put have the value as it was then, whatever becomes of it later. (keyed.md#results)
  subject: keyed
  dialect: framed
  steps:
    - turns:
        - [[a], null, [[0, 1, [reuse, x]]]]
        - [[b], [x], [[0, 1, [get, null]], [0, 1, [push, y]], [0, 1, [get, null]], [0, 1, [push, z]]]]
    - expect:
        results:
          - {id: 0, emits: [[0, default, [x]]], lists: {log: [[x]]}, maps: {latest: [[k, [x]]]}}
          - {id: 1, value: [x, y, z], emits: [[0, default, [x]], [2, default, [x, y]]]}

- name: decimals
  rule: Decimals keep their digits in values, emits, lists and maps. (keyed.md#turns, values.md#decimals)
  subject: keyed
  dialect: framed
  needs: decimals
  offer: {decimals: true}
  steps:
    - stored: {lists: {log: [{$decimal: "7.70"}]}}
    - turns: [[[a], 0.5, [[0, 1, [read_list, log]]]]]
    - expect: {results: [{id: 0, value: 0.5, reads: true, emits: [[0, default, [{$decimal: "7.70"}]]]}]}
    - turns:
        - [[a], {$decimal: "19.90"}, [[0, 1, [get, null]]]]
        - [[b], [{$decimal: "90071992547409.93"}], [[0, 1, [push, {price: {$decimal: "2.50"}}]]]]
        - [[c], null, [[0, 1, [set, {$decimal: "18446744073709551616"}]]]]
        - [[d], null, [[0, 1, [append, [log, {$decimal: "1.10"}]]], [0, 1, [put, [seen, k, {$decimal: "3.30"}]]]]]
        - [[e], {$decimal: "4.40"}, [[0, 1, [read_list, log]], [0, 1, [echo, {$decimal: "5.50"}]]]]
    - expect:
        results:
          - {id: 1, value: {$decimal: "19.90"}, emits: [[0, default, {$decimal: "19.90"}]]}
          - {id: 2, value: [{$decimal: "90071992547409.93"}, {price: {$decimal: "2.50"}}]}
          - {id: 3, value: {$decimal: "18446744073709551616"}}
          - {id: 4, lists: {log: [{$decimal: "7.70"}, {$decimal: "1.10"}]}, maps: {seen: [[k, {$decimal: "3.30"}]]}}
          - {id: 5, value: {$decimal: "4.40"}, reads: true, emits: [[0, default, [{$decimal: "7.70"}]], [1, default, {$decimal: "5.50"}]]}

- name: origins
  rule: A call's fourth item is its tuple's origin. (keyed.md#turns, framed.md#origins)
  subject: keyed
  dialect: framed
  needs: origin
  steps:
    - turns:
        - [[a], null, [[0, 1, [origin, null], &origin {topic: orders, offset: 41, headers: {trace: {$bytes: AP8=}}}], [0, 2, [origin, null]], [0, 3, [origin, null], null]]]
    - expect: {results: [{id: 0, emits: [[0, default, *origin], [1, default, null], [2, default, null]]}]}

- name: logs-metrics-and-time
  rule: A keyed bolt logs and measures like any other, and its turns count in `busy_us`. (keyed.md#turns, framed.md#in-any-report)
  subject: keyed
  dialect: framed
  needs: metrics
  steps:
    - turns: [[[a], null, [[0, 1, [log, slow lookup]], [0, 1, [metrics, 3]], [0, 1, [span, 60]]]]]
    - close
    - expect:
        results: [{id: 0, emits: [[2, default, enter], [2, default, leave]]}]
        logs: [{level: warn, text: slow lookup}]
        metrics: {counter seen: [3]}
        busy_us_at_least: 50000

- name: results-within-the-frame-limit
  rule: Results that do not fit in one frame go in several. (README.md#limits)
  subject: keyed
  dialect: framed
  offer: {max_frame_bytes: 65536}
  steps:
    - turns:
        - [[a], &large {$text: [x, 15000]}, [[0, 1, [get, null]]]]
        - [[b], *large, [[0, 1, [get, null]]]]
        - [[c], null, [[0, 1, [set, *large]]]]
        - [[d], null, [[0, 1, [set, *large]]]]
        - [[e], null, [[0, 1, [set, *large]]]]
        - [[f], null, [[0, 1, [set, *large]]]]
        - [[g], null, [[0, 1, [set, *large]]]]
    - expect:
        results:
          - {id: 0, value: *large, emits: [[0, default, *large]]}
          - {id: 1, value: *large, emits: [[0, default, *large]]}
          - {id: 2, value: *large}
          - {id: 3, value: *large}
          - {id: 4, value: *large}
          - {id: 5, value: *large}
          - {id: 6, value: *large}

- name: no-emit-outside-a-call
  rule: An adapter refuses an emit from outside a call. (keyed.md#results)
  subject: keyed
  dialect: framed
  conf: {conformance.greet: true}
  steps:
    - turns: [[[a], 1, [[0, 1, [set, 2]]]]]
    - expect: {results: [{id: 0, value: 2}], logs: [{level: warn, text: refused}]}

- name: not-offered
  rule: A keyed bolt that is not offered `keyed` reports `fatal`, and names that key. (keyed.md#the-offer-and-the-kind)
  subject: keyed
  dialect: framed
  offer: {keyed: null}
  steps:
    - expect: {fatal: keyed}
