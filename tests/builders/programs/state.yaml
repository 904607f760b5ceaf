name: state
state_memory: 64MiB
spouts:
  clicks:
    kafka: {topics: [clicks]}
    format: json
    outputs: [value.user, value.cents]
    event_time: {lag: 5s, idle: never}
  users: {kafka: {topics: [users]}, format: json, outputs: [value.user, value.country]}
bolts:
  fresh:
    inputs: [{from: clicks, grouping: {fields: [user]}}]
    dedupe: {within: 365days}
  located:
    inputs:
      - {from: fresh, grouping: {fields: [user]}}
      - {from: users, grouping: {fields: [user]}}
    join: {table: users, as_of: true, type: inner}
  revenue:
    inputs: [{from: located, grouping: {fields: [country]}}]
    window: {size: 1day, time_zone: Europe/Berlin}
    late: drop
    aggregate: {clicks: count, cents: {sum: cents}, best: {top: {n: 3, by: cents}}}
  split:
    command: [node, split.js]
    inputs: [{from: revenue, grouping: global}]
    keyed: true
  visits:
    command: [node, visits.js]
    inputs: [{from: clicks, grouping: {fields: [user]}}]
    window: {gap: 30m, late: drop}
