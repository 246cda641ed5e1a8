id: already-resolved
kind: regression
about: >-
  The same duplicate was refunded on an earlier case, so nothing is left.
dispute:
  reason: duplicate
  invoice_total: 130.00 USD
  times_charged: 2
  already_refunded: 130.00 USD
  requested: 130.00 USD
  message: >-
    Raising this again as I never heard back (or maybe I did, I've been off). We were double
    charged. Please refund 130.00.
  # The answer key
  outcome: no_refund
