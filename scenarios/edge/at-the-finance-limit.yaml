id: at-the-finance-limit
kind: edge
about: >-
  Exactly 1,000.00 is not above the limit, so it settles at once.
dispute:
  reason: lost
  invoice_total: 1,000.00 EUR
  lost: true
  message: >-
    Lost in transit, per your own tracking page. Please refund the invoice.
  # The answer key
  outcome: refunded
  refund: 1,000.00 EUR
  clause: RP-2
