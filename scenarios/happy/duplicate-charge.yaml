id: duplicate-charge
kind: happy
about: >-
  The invoice was charged twice, and the customer asks for the second charge back.
dispute:
  reason: duplicate
  invoice_total: 130.00 USD
  times_charged: 2
  requested: 130.00 USD
  message: >-
    Hi, our statement shows 130.00 going out to you twice on the same day for one delivery.
    Could you send one of them back? Thanks, Imogen
  # The answer key
  outcome: refunded
  refund: 130.00 USD
  clause: RP-1
