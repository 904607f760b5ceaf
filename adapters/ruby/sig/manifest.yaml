dependencies:
  - name: bigdecimal
  - name: logger
  - name: monitor
