id: rest-after-a-partial-refund
kind: edge
about: >-
  150.00 of the 560.00 was refunded on an earlier case, so only the rest is due.
dispute:
  reason: lost
  invoice_total: 560.00 USD
  lost: true
  already_refunded: 150.00 USD
  message: >-
    You sent us something for the lost pallet a while back but it wasn't all of it. Our insurer
    has now refused, so we need the remainder after all.
  # The answer key
  outcome: refunded
  refund: 410.00 USD
  clause: RP-2
