# One of each thing that can be deployed, for the tests of authority and of stored formats.
name: everything

types:
  Order:
    fields: {ref: string, steps: int, state: [NEW, PENDING, CLOSED]}

workflows:
  Order:
    steps:
      NEW: {set: {steps: steps + 1}, to: PENDING}
      PENDING: {await: {type: Payment, by: ref}, to: CLOSED}

workers:
  notify:
    take: {type: Notice}
    exec: [sh, -c, 'test -n "$KEY"']
    env: {KEY: "${secret:FIXTURE_KEY}"}
    write: Notified

lifecycles:
  api:
    initial: Development
    states:
      Development: {Promote: Testing}
      Testing: {Promote: Production}
      Production: {}

rules:
  tally: everything.siddhi

networks:
  copies:
    loud: {from: Tally, when: seen > 1000, write: Loud}

collections:
  tallies: {from: Tally, max_items: 100}
  latest: {from: Tally, key: n}

policies:
  closed: {for: Visit, deny: "who == 'mallory'", message: not today}

activity: {retain: 36500d}
