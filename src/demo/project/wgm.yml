gates:
  - bash test.sh
protect: [test.sh]
