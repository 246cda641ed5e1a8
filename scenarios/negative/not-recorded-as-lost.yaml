id: not-recorded-as-lost
kind: negative
about: >-
  The customer says that the shipment is lost, and the records show it delivered on time.
dispute:
  reason: lost
  invoice_total: 730.00 EUR
  lost: false
  message: >-
    Never got it. Well, the warehouse signed for something that week, but I can't find it, so as
    far as I'm concerned it's lost. Full refund please.
  # The answer key
  outcome: no_refund
