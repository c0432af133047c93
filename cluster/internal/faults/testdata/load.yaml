name: load

workflows:
  Order:
    steps:
      NEW: {set: {steps: steps + 1}, to: PENDING, retry: {attempts: 1000}}
      PENDING: {set: {steps: steps + 1}, to: OPEN, retry: {attempts: 1000}}
      OPEN: {set: {steps: steps + 1}, to: CLOSED, retry: {attempts: 1000}}

rules:
  tally: tally.siddhi
