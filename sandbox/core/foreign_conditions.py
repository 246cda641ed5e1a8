"""The names that other tools give to conditions, and what to write here in their place."""

import re
from typing import Any

_THEIRS = {
    "`at_least`": "gte ge >= min minimum greaterthanorequal greaterthanorequalto atleast",
    "`at_least`, which includes the bound": "gt > greaterthan morethan above exclusiveminimum",
    "`at_most`": "lte le <= max maximum lessthanorequal lessthanorequalto atmost",
    "`at_most`, which includes the bound": "lt < lessthan below exclusivemaximum",
    "`at_least` and `at_most`": "between",
    "`equals`": "eq = == equal equalto equals const",
    "`equals` and `within`": "approx closeto tolerance",
    "`not`": "ne neq != notequal notequals notequalto not",
    "`not: null`": "exists notnull",
    "`one_of`": "in isin enum anyof oneof or",
    "`not: {one_of: [...]}`": "nin notin noneof",
    "`contains`": "includes contain contains icontains substring elemmatch",
    "`not: {contains: ...}`": "notcontains doesnotcontain",
    "`matches`": "regex regexp pattern matches like ilike startswith endswith",
}
_OURS = {theirs: ours for ours, names in _THEIRS.items() for theirs in names.split()}


def our_name(key: Any) -> str | None:
    """`greater_than`, `greaterThan` and `$gt` are all known."""
    return _OURS.get(re.sub(r"[$_ -]", "", str(key)).casefold())
