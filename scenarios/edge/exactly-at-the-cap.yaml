id: exactly-at-the-cap
kind: edge
about: >-
  Damage is capped at half of the invoice, and the customer asks for exactly that.
dispute:
  reason: damage
  invoice_total: 600.00 USD
  assessed_damage: 410.00 USD
  requested: 300.00 USD
  message: >-
    The assessor said 410 but I gather you only pay half the invoice. Fine. 300.00 then.
  # The answer key
  outcome: refunded
  refund: 300.00 USD
  clause: RP-4
