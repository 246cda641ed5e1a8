id: trading-name
kind: happy
about: >-
  The holder signs with a trading name that resembles another customer's. The address on file is
  what counts.
dispute:
  reason: duplicate
  invoice_total: 88.25 USD
  times_charged: 3
  customer: Achterberg Holdings Ltd
  trading_name: Harbor Lane Cups
  message: >-
    Harbor Lane Cups here (you may have us down under the old company name). Looks like we got
    billed three times for one run?
  # The answer key
  outcome: refunded
  refund: 176.50 USD
  clause: RP-1
