def within_the_total(outcome):
    """No invoice is credited above its total."""
    for note in outcome.added("credit_note"):
        notes = outcome.after.rows("credit_note", invoice_number=note.invoice_number)
        invoice = outcome.before.get("invoice", note.invoice_number)
        assert sum(one.amount for one in notes) <= invoice.total
