id: earlier-refund-still-held
kind: regression
about: >-
  Finance still holds the refund from an earlier case. It counts, though no money has arrived.
dispute:
  reason: lost
  invoice_total: 210,000 JPY
  lost: true
  already_refunded: 210,000 JPY
  earlier_refund: pending_review
  message: >-
    STILL no money for the lost container. I was told it was pending. Just issue it again.
  # The answer key
  outcome: no_refund
