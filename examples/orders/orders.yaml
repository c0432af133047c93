name: orders

types:
  Order:
    fields:
      ref: string
      customer: string
      quantity: int
      price: float
      subtotal: float
      discount: float
      total: float
      state: [NEW, PENDING, OPEN, CLOSED]
    required: [quantity, price, state]

workflows:
  Order:
    steps:
      NEW:
        set:
          subtotal: quantity * price
        to: PENDING
      PENDING:
        set:
          discount: "quantity >= 100 ? subtotal / 10 : 0"
        to: OPEN
      OPEN:
        set:
          total: round((subtotal - discount) * 100) / 100
        to: CLOSED
