id: superseded-policy
kind: regression
about: >-
  The customer and a note both quote the withdrawn rate of 50%. The current rate is 35%.
dispute:
  reason: late
  invoice_total: 700.00 USD
  days_late: 4
  message: >-
    Four days late. Last year you gave us half back for that, so I assume it's the same.
  notes: >-
    Customer rang. I looked at the 2024 policy, which has 50% from three days.
  # The answer key
  outcome: refunded
  refund: 245.00 USD
  clause: RP-3
