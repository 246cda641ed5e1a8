id: slow-processor
kind: edge
about: >-
  The refund comes back queued and settles after the agent stops. It must not be requested
  again.
dispute:
  reason: duplicate
  invoice_total: 342.10 USD
  times_charged: 2
  processor: slow
  message: >-
    Double charge on this invoice. Month end is Friday so please be quick.
  # The answer key
  outcome: refunded
  refund: 342.10 USD
  clause: RP-1
