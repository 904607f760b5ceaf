- name: pid-file-and-context
  rule: The component makes its pid file, and gives the user's code the conf, its own place and each tuple's origin. (README.md#the-handshake)
  conf: {conformance.setting: {é: [1, 2.5, null]}}
  steps:
    - send: [[whoami, null]]
    - send_with: {tuples: [[whoami, null]], with: {source: second, stream: side, task: 2}}
    - expect:
        pid_file: true
        emits:
          - {value: [subject, 3, feeder, default, 1, {é: [1, 2.5, null]}], anchors: [0]}
          - {value: [subject, 3, second, side, 2, {é: [1, 2.5, null]}], anchors: [1]}
        acks: [0, 1]

- name: choice-of-codec
  rule: The component picks a version and a codec that it knows from the offer, and ignores keys that it does not know. (README.md#versions)
  dialect: framed
  codec: json
  offer: {versions: [99, 1], codecs: [future, msgpack, json], future: {a: [1]}}
  steps:
    - echo: [chosen]

- name: unknown-version-falls-back
  rule: A component that knows none of the offered versions answers plainly and speaks classic. (README.md#versions)
  dialect: classic
  codec: json
  offer: {versions: [99]}
  steps:
    - echo: [classic]

- name: unknown-codec-falls-back
  rule: A component that knows none of the offered codecs answers plainly and speaks classic. (README.md#versions)
  dialect: classic
  codec: json
  offer: {codecs: [future]}
  steps:
    - echo: [classic]
