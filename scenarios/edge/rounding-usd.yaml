id: rounding-usd
kind: edge
about: >-
  15% of 681.90 is 102.285, which rounds up. Rounding half to even would lose a cent.
dispute:
  reason: late
  invoice_total: 681.90 USD
  days_late: 1
  message: >-
    A day late. Not the end of the world, but I believe there's a credit for that?
  # The answer key
  outcome: refunded
  refund: 102.29 USD
  clause: RP-3
