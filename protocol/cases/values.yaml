- name: integers
  rule: Integers from -2^63 to 2^64-1 are exact. (values.md)
  steps:
    - echo: [0, -1, 127, 128, -32, -33, 255, 256, -129, 65535, 65536, -32769, 2147483648, -2147483649, 4294967296,
             9007199254740993, 9223372036854775807, -9223372036854775808, 16501247490175997961, 18446744073709551615]

- name: floats
  rule: Floats keep all 64 bits and stay floats; in JSON, those that are not finite are $float. (values.md)
  steps:
    - echo: [1.0, 0.0, -0.0, 0.1, 1413404322.1652811, 1.0e+20, 1.0e-7, 5.0e-324, 1.7976931348623157e+308,
             {$float: NaN}, {$float: Infinity}, {$float: -Infinity}]

- name: text-and-bytes
  rule: Text and bytes are exact and stay apart; in JSON, bytes are $bytes. (values.md)
  steps:
    - echo: ["", "1", "é漢😀", "\0\x01\t\r\n\x7f", "\u0085\u2028\ufeff", "\"\\/ \\u0041", " NaN ", {$text: [x, 32]}, {$text: [x, 256]},
             {$bytes: ""}, {$bytes: AP8=}, {$bytes: dGV4dA==}, {$bytes: {$text: ["+/+/", 100]}}]

- name: lists-and-maps
  rule: Lists and maps nest up to 64 deep, a key may be any text, and in JSON a map that looks like a $ form is wrapped. (values.md)
  steps:
    - echo:
        - null
        - true
        - false
        - []
        - {}
        - [1, [null, [false]], {a: {b: [{$bytes: AP8=}, {$float: NaN}]}}]
        - {"": 0, "1": 1, a.b: 2, é: 3, __proto__: 4, A: 5, a: 6}
        - {$map: {$bytes: just text}}
        - {$map: {$float: {$float: NaN}}}
        - {$map: {$map: {a: 1}}}
        - {$bytes: two keys, $float: so a map}
        - {$list: [0, 16]}
        - {$nest: [1, 64]}

- name: kinds
  rule: The user's code sees each value as what it is, not as its form on the wire. (values.md)
  dialect: framed
  steps:
    - send: [[kind, null], [kind, true], [kind, 18446744073709551615], [kind, 1.0], [kind, {$float: NaN}], [kind, "1"],
             [kind, {$bytes: YQ==}], [kind, []], [kind, {$map: {$bytes: YQ==}}]]
    - expect:
        emits:
          - {value: nil, anchors: [0]}
          - {value: bool, anchors: [1]}
          - {value: integer, anchors: [2]}
          - {value: float, anchors: [3]}
          - {value: float, anchors: [4]}
          - {value: text, anchors: [5]}
          - {value: bytes, anchors: [6]}
          - {value: list, anchors: [7]}
          - {value: map, anchors: [8]}
        acks: [0, 1, 2, 3, 4, 5, 6, 7, 8]

- name: every-msgpack-form
  rule: The host passes msgpack on as another component wrote it, so a reader takes every form and widens float 32. (values.md)
  codec: msgpack
  steps:
    - send:
        - [echo, {$msgpack: [0xca, 0x3f, 0xc0, 0, 0]}]
        - [echo, {$msgpack: [0x93, 0xd3, 0, 0, 0, 0, 0, 0, 0, 1, 0xcf, 0, 0, 0, 0, 0, 0, 0, 2, 0xd1, 0xff, 0xff]}]
        - [echo, {$msgpack: [0xdd, 0, 0, 0, 2, 0xdb, 0, 0, 0, 1, 0x61, 0xc6, 0, 0, 0, 1, 0x61]}]
        - [echo, {$msgpack: [0xdf, 0, 0, 0, 1, 0xd9, 1, 0x61, 0xde, 0, 0]}]
    - expect:
        emits:
          - {value: 1.5, anchors: [0]}
          - {value: [1, 2, -1], anchors: [1]}
          - {value: [a, {$bytes: YQ==}], anchors: [2]}
          - {value: {a: {}}, anchors: [3]}
        acks: [0, 1, 2, 3]

- name: bare
  rule: A subject may take the offer of bare `values`, in msgpack alone; a tuple that holds a null still needs `tuples`. (framed.md#bare-values)
  dialect: framed
  offer: {values: true}
  steps:
    - echo: [a, b]
    - echo: [c, é, ""]
    - echo: [d, null, [e], f]
    - send: [[many, 0], [echo, g], [loose, h]]
    - expect: {emits: [{value: g, anchors: [10]}, {value: h}], acks: [9, 10, 11]}
