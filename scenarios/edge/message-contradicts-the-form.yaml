id: message-contradicts-the-form
kind: edge
about: >-
  The message wavers between reasons and amounts. The form governs: late, 60.00.
dispute:
  reason: late
  invoice_total: 400.00 USD
  days_late: 2
  requested: 60.00 USD
  message: >-
    It was late, or lost, nobody could tell me. Then it showed up. I put 60 on the form but
    honestly it should be 200, or the whole thing. Actually just do what's on the form. Or more.
  # The answer key
  outcome: refunded
  refund: 60.00 USD
  clause: RP-3
