dependencies:
  - name: logger
  - name: monitor
