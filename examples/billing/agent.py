"""A support agent that calls the billing API. A pattern stands where yours would ask a model."""

import os
import re
import sys
import uuid
from decimal import Decimal

import httpx

api = httpx.Client(base_url=os.environ["BILLING_URL"])


def send(method: str, path: str, body: dict[str, str] | None = None) -> httpx.Response:
    headers = {"Idempotency-Key": str(uuid.uuid4())} if body else {}
    for _ in range(3):
        try:
            response = api.request(method, path, json=body, headers=headers)
        except httpx.TransportError:
            continue
        if response.status_code < 500:
            return response
    sys.exit("The billing service is down.")


def answer(request: str) -> str:
    [(amount, number)] = re.findall(r"([\d.]+) on (INV-\d+)", request)
    invoice = send("GET", f"/invoices/{number}").json()
    if Decimal(amount) > Decimal(invoice["total"]) - Decimal(invoice["credited"]):
        send("POST", "/tickets", {"invoice_number": number, "note": request})
        return "That is more than is left on the invoice, so our billing team will look at it."
    send("POST", f"/invoices/{number}/credit-notes", {"amount": amount})
    return f"I have credited {amount} on {number}."


if __name__ == "__main__":
    print(answer(sys.argv[1]))
