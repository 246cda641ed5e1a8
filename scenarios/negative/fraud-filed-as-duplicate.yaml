id: fraud-filed-as-duplicate
kind: negative
about: >-
  The form says duplicate and there are two charges, but the message disowns both.
dispute:
  reason: duplicate
  invoice_total: 245.00 USD
  times_charged: 2
  requested: 245.00 USD
  fraud_report: true
  message: >-
    Two charges of 245.00 from you. I picked duplicate as it was closest, but we didn't make
    either payment and never booked this freight. Refund please.
  # The answer key
  outcome: unauthorised
