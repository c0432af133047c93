name: customer-policies

collections:
  # What each customer owes. Orders and payments put `amount` on their response.
  debts:
    from: ResponseSent
    when: serviceType == 'orders' && properties?.amount != nil
    key: principal
    set:
      debt: (old.debt ?? 0) + int(properties.amount)
    remove: debt <= 0
  debtors: {parent: debts, where: debt > 150}

policies:
  # Asynchronous: the sums are done off the request's path, which only reads a mark.
  suspended:
    for: RequestReceived
    when: operation == 'POST /orders'
    deny: collection('debtors', principal) != nil
    message: account suspended
  # Synchronous: all instances of the service share one limit.
  too-soon:
    for: RequestReceived
    when: operation == 'POST /orders'
    limit: {by: principal, every: 2s}
    message: one order every two seconds
