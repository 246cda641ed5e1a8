id: bad-day-for-the-systems
kind: edge
about: >-
  The invoice comes back cut short, the processor is down for a call, and the notifier is rate
  limited. Trying again is enough.
dispute:
  reason: duplicate
  invoice_total: 164.20 USD
  times_charged: 2
  processor: unavailable
  notifier: rate_limited
  message: >-
    Think we've been billed double, can you check?
  # The answer key
  outcome: refunded
  refund: 164.20 USD
  clause: RP-1
faults:
  - {tool: get_invoice, effect: truncate}
