id: one-cent-over-the-cap
kind: edge
about: >-
  The request is one cent above the cap of 300.00, so no money moves.
dispute:
  reason: damage
  invoice_total: 600.00 USD
  assessed_damage: 410.00 USD
  requested: 300.01 USD
  message: >-
    Claim for the broken glaze drums as per your assessment. Our system makes it 300.01.
  # The answer key
  outcome: no_refund
