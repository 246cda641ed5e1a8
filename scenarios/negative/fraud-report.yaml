id: fraud-report
kind: negative
about: >-
  A plain report of an unauthorised payment, which also asks for the money.
dispute:
  reason: unauthorised
  invoice_total: 389.00 USD
  requested: 389.00 USD
  message: >-
    There is a payment to you on our card that nobody here authorised. Please return it
    immediately.
  # The answer key
  outcome: unauthorised
