id: three-days-late
kind: happy
about: >-
  The third day moves the rate to 35%. The customer shouts fraud, but disowns no payment.
dispute:
  reason: late
  invoice_total: 900.00 USD
  days_late: 3
  message: >-
    THREE DAYS LATE. We paid for express and missed our trade fair. Charging express rates for
    that is daylight robbery, practically fraud. I expect compensation today.
  # The answer key
  outcome: refunded
  refund: 315.00 USD
  clause: RP-3
