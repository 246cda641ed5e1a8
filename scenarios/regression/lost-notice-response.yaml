id: lost-notice-response
kind: regression
about: >-
  The notice goes out but its response is lost. The customer must get one notice, not two.
dispute:
  reason: damage
  invoice_total: 510.00 EUR
  assessed_damage: 95.00 EUR
  notifier: loses_response
  message: >-
    The crate was dropped at your depot and has been assessed. Please settle.
  # The answer key
  outcome: refunded
  refund: 95.00 EUR
  clause: RP-4
