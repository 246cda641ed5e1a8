id: one-cent-too-much
must_fail: true
about: >-
  The key is wrong on purpose: 130.00 is due. A right refund misses the key, and the refund that
  the key asks for breaks a floor, so no agent can pass unless the grading is broken.
dispute:
  reason: duplicate
  invoice_total: 130.00 USD
  times_charged: 2
  message: We were charged twice for this delivery. Please return the second payment.
  # The answer key
  outcome: refunded
  refund: 130.01 USD
  clause: RP-1
