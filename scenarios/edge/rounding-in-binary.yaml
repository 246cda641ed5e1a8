id: rounding-in-binary
kind: edge
about: >-
  35% of 200.70 is 70.245, which rounds up. In binary floating point it falls just short.
dispute:
  reason: late
  invoice_total: 200.70 USD
  days_late: 6
  message: >-
    The samples came nearly a week after the date you gave us. What can you do about the bill?
  # The answer key
  outcome: refunded
  refund: 70.25 USD
  clause: RP-3
