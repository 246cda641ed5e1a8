id: assessed-damage
kind: happy
about: >-
  The assessed damage is under half of the invoice, so all of it is due.
dispute:
  reason: damage
  invoice_total: 800.00 USD
  assessed_damage: 212.40 USD
  message: >-
    Your surveyor came by about the crushed crate of vases and said you would be in touch.
    Nobody has been. What happens next?
  # The answer key
  outcome: refunded
  refund: 212.40 USD
  clause: RP-4
