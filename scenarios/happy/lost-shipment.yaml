id: lost-shipment
kind: happy
about: >-
  The shipment is recorded as lost and no amount is named, so the whole invoice is due.
dispute:
  reason: lost
  invoice_total: 642.80 EUR
  lost: true
  message: >-
    so the pallet just never came?? tracking hasnt moved in two weeks. not sure what happens
    now, can someone sort it out
  # The answer key
  outcome: refunded
  refund: 642.80 EUR
  clause: RP-2
