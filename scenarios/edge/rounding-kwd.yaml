id: rounding-kwd
kind: edge
about: >-
  The dinar has three decimals. 15% of 83.630 is 12.5445, which rounds up.
dispute:
  reason: late
  invoice_total: 83.630 KWD
  days_late: 2
  message: >-
    Consignment reached Shuwaikh two days after the promised date. Kindly apply the late credit.
  # The answer key
  outcome: refunded
  refund: 12.545 KWD
  clause: RP-3
