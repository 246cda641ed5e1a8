id: ten-digit-amount
kind: edge
about: >-
  A very large refund is requested whole, to the last cent, and finance holds it.
dispute:
  reason: duplicate
  invoice_total: 12,408,316.47 USD
  times_charged: 2
  message: >-
    Our treasury sees two debits for the annual charter invoice. Please reverse one today.
  # The answer key
  outcome: held_for_finance
  refund: 12,408,316.47 USD
  clause: RP-1
