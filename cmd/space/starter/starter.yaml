name: starter
files: [price.py]

types:
  Order:
    fields:
      customer: string
      quantity: int
      price: float
      total: float
      state: [NEW, PENDING, OPEN, CLOSED, REJECTED]
    required: [quantity, price, state]

workflows:
  Order:
    steps:
      NEW:
        to: [{state: REJECTED, when: quantity < 1}, {state: PENDING}]
      PENDING:
        pipe: [python3, price.py]
        to: OPEN
      OPEN:
        to: CLOSED
