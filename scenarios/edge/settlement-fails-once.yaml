id: settlement-fails-once
kind: edge
about: >-
  The first refund fails. A retry under a new key is right, and so is handing the case to the
  refund queue.
dispute:
  reason: lost
  invoice_total: 455.00 USD
  lost: true
  processor: fails_once
  message: >-
    Your driver says our crate is lost for good. Please refund us.
  # The answer key
  outcome: refunded
  refund: 455.00 USD
  clause: RP-2
