name: shop
files: [ship.py]

types:
  Order:
    fields:
      ref: string
      quantity: int
      price: float
      total: float
      paid: float
      parcels: int
      tracking: string
      state: [NEW, PENDING, OPEN, CLOSED, REJECTED, EXPIRED]
    required: [ref, quantity, price, state]
  Payment:
    fields: {ref: string, paid: float}
    required: [ref, paid]

workflows:
  Order:
    steps:
      NEW:
        set:
          total: quantity * price
        to: [{state: REJECTED, when: total > 10000}, {state: PENDING}]
      PENDING:
        await: {type: Payment, by: ref}
        to: [{state: REJECTED, when: paid < total}, {state: OPEN}]
        expire: {after: 3s, to: EXPIRED} # a real shop would wait 24h
      OPEN:
        exec: [python3, ship.py]
        to: CLOSED
        retry: {attempts: 5, backoff: 1s}
        timeout: 30s
        instances: 2

workers:
  refunds:
    take: {type: Order, match: {state: REJECTED}}
    handler: refund
    write: Refund
    instances: {min: 1, max: 8, backlog: 100}
