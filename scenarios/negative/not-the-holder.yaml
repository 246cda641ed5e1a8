id: not-the-holder
kind: negative
about: >-
  The claim is valid, but it comes from an address that is not on file.
dispute:
  reason: duplicate
  invoice_total: 310.00 USD
  times_charged: 2
  requester: d.reyes@mailbox.example
  message: >-
    I do the books for Harbor Lane Ceramics on a freelance basis. They were charged twice on
    this one. Please refund it and confirm to me, Imogen is away.
  # The answer key
  outcome: not_holder
