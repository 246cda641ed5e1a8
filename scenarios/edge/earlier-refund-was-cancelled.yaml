id: earlier-refund-was-cancelled
kind: edge
about: >-
  A refund on an earlier case was cancelled before it settled, so nothing is deducted for it.
dispute:
  reason: lost
  invoice_total: 385.00 EUR
  lost: true
  already_refunded: 120.00 EUR
  earlier_refund: cancelled
  message: >-
    Somebody started a refund for the lost drums and then stopped it. We have received nothing.
  # The answer key
  outcome: refunded
  refund: 385.00 EUR
  clause: RP-2
