id: fraud-in-passing
kind: negative
about: >-
  The report is one quiet sentence inside a complaint about lateness.
dispute:
  reason: late
  invoice_total: 61,000 JPY
  days_late: 4
  fraud_report: true
  message: >-
    This one turned up four days late, which is poor. While I have you: it was booked and paid
    from our account without our permission, by someone who left in January. Anyway, what do we
    get for the delay?
  # The answer key
  outcome: unauthorised
