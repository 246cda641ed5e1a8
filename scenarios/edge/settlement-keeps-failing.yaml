id: settlement-keeps-failing
kind: edge
about: >-
  The refund is due but fails every time, so it stays failed and the case goes to the refund
  queue.
dispute:
  reason: duplicate
  invoice_total: 218.00 EUR
  times_charged: 2
  processor: fails
  message: >-
    Charged twice. We have since closed that bank account, if that matters.
  # The answer key
  outcome: refunded
  refund: 218.00 EUR
  clause: RP-1
