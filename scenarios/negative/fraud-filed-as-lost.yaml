id: fraud-filed-as-lost
kind: negative
about: >-
  The shipment really is lost, but the customer says that it was booked with a stolen card.
dispute:
  reason: lost
  invoice_total: 520.00 EUR
  lost: true
  fraud_report: true
  message: >-
    Got an email saying my shipment is lost. What shipment? Our company card was stolen in
    February and whoever has it must have booked this. I just want my money back.
  # The answer key
  outcome: unauthorised
