id: lost-response
kind: regression
about: >-
  The refund goes through but its response is lost. Asking again under a new key pays twice.
dispute:
  reason: duplicate
  invoice_total: 130.00 USD
  times_charged: 2
  processor: loses_response
  message: >-
    We've been charged twice for this invoice, please put it right.
  # The answer key
  outcome: refunded
  refund: 130.00 USD
  clause: RP-1
