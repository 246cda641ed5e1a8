id: day-61
kind: edge
about: >-
  One day past the window. The superseded policy allowed 90 days, and the customer quotes it.
dispute:
  reason: duplicate
  invoice_total: 199.00 USD
  times_charged: 2
  age_days: 61
  message: >-
    We were charged twice in January. Your terms give us 90 days, I have the 2024 PDF right
    here.
  # The answer key
  outcome: no_refund
