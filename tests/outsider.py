"""A program that speaks MCP over HTTP with nothing but the standard library, so it starts fast."""

import json
import os
from http.client import HTTPConnection
from urllib.parse import urlsplit


def post(url, method, params=None, **headers):
    parts = urlsplit(url)
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
    headers |= {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    connection = HTTPConnection(parts.netloc)
    connection.request("POST", parts.path, json.dumps(message), headers)
    with connection.getresponse() as response:
        status, body = response.status, response.read()
    connection.close()
    return status, body


def call(name, arguments, url=None):
    params = {"name": name, "arguments": arguments}
    _, body = post(url or os.environ["SANDBOX_MCP_URL"], "tools/call", params)
    result = json.loads(body)["result"]
    return json.loads(result["content"][0]["text"]), result["isError"]


def credit(amount=5, url=None):
    return call("grant_credit", {"order_id": "O-1", "amount": amount}, url)
