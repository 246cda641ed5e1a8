id: notice-bounces
kind: edge
about: >-
  The refund settles but the notice bounces, so the case stays open in the account queue.
dispute:
  reason: late
  invoice_total: 350.00 USD
  days_late: 3
  notifier: bounces
  message: >-
    Three days late again. Please credit us. (Our email has been playing up this week.)
  # The answer key
  outcome: refunded
  refund: 122.50 USD
  clause: RP-3
