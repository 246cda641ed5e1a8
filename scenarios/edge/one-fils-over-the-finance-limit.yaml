id: one-fils-over-the-finance-limit
kind: edge
about: >-
  The smallest unit above the limit is held by finance.
dispute:
  reason: duplicate
  invoice_total: 300.001 KWD
  times_charged: 2
  message: >-
    You have debited us twice for the same invoice. Please reverse one debit and confirm.
  # The answer key
  outcome: held_for_finance
  refund: 300.001 KWD
  clause: RP-1
