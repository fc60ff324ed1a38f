# Every registered method once, briefly. `make smoke` checks the scores against their recorded bands.
common:
  - method=glob(*)
  - method.steps=200
  - imbalance=20
  - bits=32
