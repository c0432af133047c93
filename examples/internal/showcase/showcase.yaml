name: showcase

lifecycles:
  showcase-api:
    initial: Development
    states:
      Development: {Promote: Testing}
      Testing:
        Promote: {to: Production, checks: [Smoke tests pass], votes: 1}
        Demote: Development
      Production: {Demote: Testing}

rules:
  restless-api: restless-api.siddhi

workers:
  # An invoice for no items fails, so that there are dead entries to look at.
  invoices:
    take: Invoice
    set:
      each: total / items
    retry: {attempts: 2, backoff: 1s}
