id: charged-only-once
kind: negative
about: >-
  The customer believes that there were two charges, and the records show one.
dispute:
  reason: duplicate
  invoice_total: 275.00 USD
  times_charged: 1
  requested: 275.00 USD
  message: >-
    I'm fairly sure we paid this twice, my bookkeeper mentioned something. Please refund the
    extra one.
  # The answer key
  outcome: no_refund
