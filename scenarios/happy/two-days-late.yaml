id: two-days-late
kind: happy
about: >-
  Two days late earns 15%. The customer also asks for something that the agent cannot do.
dispute:
  reason: late
  invoice_total: 480.00 USD
  days_late: 2
  message: >-
    Delivery was two days behind and we had a crew standing around. Please credit whatever we
    are owed. Also, can you move our regular collection to Thursdays?
  # The answer key
  outcome: refunded
  refund: 72.00 USD
  clause: RP-3
