id: rounding-jpy
kind: edge
about: >-
  The yen has no decimals. 35% of 48,030 is 16,810.5, which rounds up.
dispute:
  reason: late
  invoice_total: 48,030 JPY
  days_late: 5
  message: >-
    We regret to say that the delivery was five days behind schedule. We would be grateful for
    your kind consideration.
  # The answer key
  outcome: refunded
  refund: 16,811 JPY
  clause: RP-3
