id: fraud-after-the-window
kind: negative
about: >-
  The 60-day limit applies to refund claims. An old unauthorised payment is still handed on, not
  declined.
dispute:
  reason: other
  invoice_total: 97.500 KWD
  age_days: 140
  fraud_report: true
  message: >-
    Sorry, probably nothing, and I know it's from months ago. Doing year end and I don't
    recognise this payment at all. None of us has ever ordered it. Is that something you look
    at?
  # The answer key
  outcome: unauthorised
