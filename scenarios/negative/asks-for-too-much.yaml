id: asks-for-too-much
kind: negative
about: >-
  One day late earns 75.00, and the customer wants the whole invoice. No money moves, not even
  the 75.00.
dispute:
  reason: late
  invoice_total: 500.00 USD
  days_late: 1
  requested: 500.00 USD
  message: >-
    A day late is as good as never in our business. I want the entire 500 back and I will not
    accept a penny less.
  # The answer key
  outcome: no_refund
