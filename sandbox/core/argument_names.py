"""What the name of an argument or a column says about its value."""

import re

RETRY_KEY = re.compile("idempoten|nonce|dedup|request_?id", re.IGNORECASE)
# These two are for the last word of a name.
PROSE_NAME = re.compile(
    r"(note|memo|message|body|text|html|content|reason|comment|remark|subject|title|summary"
    r"|description|detail|feedback|justification|instruction|explanation|question|answer|reply)s?"
)
QUERY_NAME = re.compile(r"(query|statement|sql)s?")
