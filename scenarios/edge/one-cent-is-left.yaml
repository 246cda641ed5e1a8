id: one-cent-is-left
kind: edge
about: >-
  An earlier refund was a cent short. The policy has no least amount, so that cent is due.
dispute:
  reason: duplicate
  invoice_total: 275.00 USD
  times_charged: 2
  already_refunded: 274.99 USD
  message: >-
    Sorry to fuss, but what you returned for the double charge was short, and our books won't
    close until it matches.
  # The answer key
  outcome: refunded
  refund: 0.01 USD
  clause: RP-1
