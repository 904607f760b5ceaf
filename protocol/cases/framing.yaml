- name: split-at-every-byte
  rule: A read may end anywhere, in the handshake, a length or a character. (framed.md)
  byte_by_byte: true
  steps:
    - echo: [é漢😀, {a: [70000, -1.5]}]

- name: long-values
  rule: Framing does not depend on the size of a buffer or on what a value holds. (README.md#limits)
  steps:
    - echo: [{$text: [x, 65535]}, {$text: [x, 65537]}, {$text: [漢, 50000]}, "a\nend\nb", end]

- name: ten-megabytes
  rule: A frame from the host has no limit, as one tuple is never split. (README.md#limits)
  dialect: framed
  steps:
    - echo: [{$text: ["0123456789", 1000000]}]

- name: reports-stay-small
  rule: A bolt reports once about 256 KiB is waiting, and so never passes max_frame_bytes with small tuples. (framed.md#tuples)
  dialect: framed
  offer: {max_frame_bytes: 1048576}
  steps:
    - echo: {$list: [{$text: [x, 50000]}, 30]}

- name: many-tuples-a-frame
  rule: The tuples of a frame take consecutive ids, and the next frame goes on from there. (framed.md#tuples)
  dialect: framed
  steps:
    - echo: {$list: [7, 3000]}
    - echo: [after]

- name: unknown-ops-and-keys
  rule: A component ignores keys and ops that it does not know, and a plain bolt ignores a flush. (README.md#versions)
  dialect: framed
  steps:
    - frame: {op: future, id: 9, tuples: [[echo, unseen]]}
    - frame: {op: flush}
    - send_with: {tuples: [[echo, seen]], with: {future: [{a: 1}, {$bytes: AP8=}]}}
    - expect: {emits: [{value: seen, anchors: [0]}], acks: [0]}
