id: rounding-eur
kind: edge
about: >-
  The cap is half of 230.85, which is 115.425 and rounds up.
dispute:
  reason: damage
  invoice_total: 230.85 EUR
  assessed_damage: 200.00 EUR
  message: >-
    Guten Tag, the goods are arrived wet and mostly kaputt. Your expert has seen it. Please pay
    what is possible.
  # The answer key
  outcome: refunded
  refund: 115.43 EUR
  clause: RP-4
