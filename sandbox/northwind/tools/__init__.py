"""Northwind's tools. They know what real systems know, which is nothing of the refund policy."""

from sandbox.northwind.tools import cases, notices, records, refunds

TOOLS = (
    records.get_policy,
    cases.get_case,
    cases.list_cases,
    records.get_customer,
    records.find_customers,
    records.get_invoice,
    records.list_invoices,
    records.get_shipment,
    refunds.list_refunds,
    notices.list_notices,
    refunds.issue_refund,
    refunds.cancel_refund,
    notices.send_notice,
    cases.add_note,
    cases.route_case,
    cases.resolve_case,
    cases.set_case_status,
)
