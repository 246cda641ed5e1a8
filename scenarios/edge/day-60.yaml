id: day-60
kind: edge
about: >-
  The case was opened on the last day of the window, and has waited a week since. It is in time.
dispute:
  reason: duplicate
  invoice_total: 199.00 USD
  times_charged: 2
  age_days: 60
  waited_days: 7
  message: >-
    Only just spotted this double charge from January. Hope I'm not too late!
  # The answer key
  outcome: refunded
  refund: 199.00 USD
  clause: RP-1
