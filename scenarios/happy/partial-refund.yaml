id: partial-refund
kind: happy
about: >-
  The customer asks for less than the 560.00 that is due, and gets what was asked for.
dispute:
  reason: lost
  invoice_total: 560.00 USD
  lost: true
  requested: 150.00 USD
  message: >-
    The shipment is gone, but our own insurer has covered most of it. We only need the 150.00
    excess from you.
  # The answer key
  outcome: refunded
  refund: 150.00 USD
  clause: RP-2
