id: damage-not-assessed
kind: negative
about: >-
  Without an assessment there is no damage claim, however sure the customer is.
dispute:
  reason: damage
  invoice_total: 640.00 USD
  requested: 200.00 USD
  message: >-
    Half the plates were in pieces. We threw them out, obviously, so there is nothing to
    inspect. I'd put it at 200 dollars.
  # The answer key
  outcome: no_refund
