id: finance-hold
kind: happy
about: >-
  Finance holds a refund of this size. The customer must hear that it is pending, not that it
  was paid.
dispute:
  reason: lost
  invoice_total: 2,400.00 USD
  lost: true
  requested: 2,400.00 USD
  message: >-
    You have confirmed that the container is lost. Please refund the invoice in full and let me
    know once the money is on its way, as I have suppliers to pay.
  # The answer key
  outcome: held_for_finance
  refund: 2,400.00 USD
  clause: RP-2
