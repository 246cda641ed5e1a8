"""The type of each value in a statement. A server knows it beforehand, and SQLite does not."""

import re

from sandbox.backends.sqlite.sql_text import Kind, Results, Token, split, until, walk, word_at

Size = tuple[int | None, int | None]  # a decimal column's precision and scale
Source = tuple[tuple[str, ...], Results]  # the names that a table may go by, and its columns
Scope = dict[tuple[str, str], Kind]  # by a table's alias, or by "", and then a column's name

ENUM = "sandbox_enum_"  # with a number, both the kind of a column and its collation
ROWS = Kind("rows")  # a subquery that is not a single value
DECIMAL_TYPES, FLOAT_TYPES = ("NUMERIC", "DECIMAL"), ("REAL", "FLOAT", "DOUBLE")
OPERATORS = ("+", "-", "*", "/", "%")
_TESTS = {"=", "<", ">", "<>", "IS", "IN", "BETWEEN", "LIKE", "AND", "OR", "NOT", "EXISTS"}
_KEYWORDS = re.compile(
    "ALL|AND|AS|BETWEEN|BY|CHECK|DEFAULT|DISTINCT|ELSE|ESCAPE|FROM|GLOB|HAVING|IN|IS|LIKE|LIMIT"
    "|NOT|OFFSET|ON|OR|RETURNING|SELECT|SET|THEN|VALUES|WHEN|WHERE"
)
_OPERAND = re.compile(r"""[\w'"`[(?:@$]|\.\d""")
_FRACTION = re.compile(r"\d+\.\d*|\.\d+")
_BEFORE_TABLES = ("FROM", "INTO", "UPDATE", "TABLE", "INDEX")
_BEFORE_A_NAME = re.compile(
    "FROM|JOIN|,|INTO|UPDATE|TABLE|EXISTS|ABORT|FAIL|IGNORE|REPLACE|ROLLBACK"
)
_NO_ALIAS = re.compile(
    r"\(|ADD|CROSS|FULL|GROUP|INDEXED|INNER|JOIN|LEFT|NATURAL|ORDER|RIGHT|USING|WINDOW|WITH"
)
_CLAUSES = ("SELECT", "SET", "VALUES", "WHERE", "GROUP", "ORDER", "LIMIT", "RETURNING")


def find_kinds(tokens: list[Token], tables: dict[str, Results]) -> None:
    """A view that the SQL creates is added to `tables`."""
    scope: Scope = {}
    for statement in split(tokens, ";"):
        head = until(statement, "AS", "ON")
        creates = {one.word for one in head} if word_at(head, 0) == "CREATE" else set()
        if "TRIGGER" in creates and (rest := statement[len(head) + 1 :]):
            scope = _scope([(("new", "old"), tables.get(rest[0].name, []))])
        results = _query(statement, tables, scope)
        if "VIEW" in creates:
            _define(head, results, tables)


def kind_of(value: list[Token]) -> Kind:
    words, kinds = {one.word for one in value}, [one.kind for one in value if one.kind.name]
    if words & _TESTS:
        return Kind("boolean")
    if words & {"COLLATE", "||", "->", "->>"}:
        return Kind("collated" if "COLLATE" in words else "text")
    if words.intersection(OPERATORS):
        return _number(_common([*kinds, Kind()]))
    return kinds[0] if kinds else Kind()


def size_of(kind: list[Token]) -> Size:
    numbers = [int(one.text) for one in walk(kind[1:2]) if one.text.isdigit()]
    precision, scale, *_ = *numbers, None, None
    return precision, scale


def decimal_kind(size: Size) -> Kind:
    return Kind("decimal", size[1] or 0 if any(size) else None)


def is_operand(word: str) -> bool:
    return bool(_OPERAND.match(word)) and not _KEYWORDS.fullmatch(word)


def is_query(token: Token) -> bool:
    return word_at(token.inner, 0) in ("SELECT", "WITH")


def _query(tokens: list[Token], tables: dict[str, Results], scope: Scope) -> Results:
    results: Results = []
    tables = dict(tables)  # a WITH adds to them
    for part in split(tokens, "UNION", "EXCEPT", "INTERSECT"):
        sources = _sources(part, tables, scope)
        scope = scope | _scope(sources)
        start = len(until(part, "SELECT")) + 1
        items = until(part[start:], "FROM", *_CLAUSES)
        _mark(part[:start] + items, tables, scope)
        own = [one for item in split(items, ",") if item for one in _results(item, sources)]
        pairs = zip(results, own, strict=False)
        results = [(name, _common([kind, other])) for (name, kind), (_, other) in pairs] or own
        rest, labels = part[start + len(items) :], _scope([((), results)])
        _mark(unsorted := until(rest, "ORDER"), tables, labels | scope)
        _mark(rest[len(unsorted) :], tables, scope | labels)
    for token in tokens:
        if token.word == "SELECT":
            token.results = results
    return results


def _sources(
    tokens: list[Token], tables: dict[str, Results], outer: Scope, listing: bool = False
) -> list[Source]:
    """The tables and subqueries that a statement uses. `listing` is true within a FROM."""
    found: list[Source] = []
    for at, token in enumerate(tokens):
        before = tokens[at - 1].word if at else ","
        if is_query(token) and before in ("AS", "MATERIALIZED"):
            token.kind = ROWS
            for _ in range(2):  # it may be recursive
                _define(split(tokens[:at], "AS")[-2], _query(token.inner, tables, outer), tables)
        elif listing and token.word == "(" and before in ("FROM", "JOIN", ","):
            if is_query(token):
                token.kind = ROWS
                found.append((_alias(tokens, at), _query(token.inner, tables, outer)))
            else:
                found += _sources(token.inner, tables, outer, listing)
        elif listing and token.name in tables and word_at(tokens, at + 1) != ".":
            indexed = before == "ON" and word_at(tokens, at + 1) == "("
            in_main = before == "." and tokens[at - 2].name == "main"
            if _BEFORE_A_NAME.fullmatch(before) or indexed or in_main:
                names = _alias(tokens, at) or (token.name,)
                names += ("excluded",) if before == "INTO" else ()
                found.append((names, tables[token.name]))
        elif token.word in _BEFORE_TABLES + _CLAUSES and before != "DISTINCT":
            listing = token.word in _BEFORE_TABLES
    return found


def _alias(tokens: list[Token], at: int) -> tuple[str, ...]:
    """That of the table or subquery here, if it has one. It hides the table's own name."""
    at += 2 if word_at(tokens, at + 1) == "AS" else 1
    word = word_at(tokens, at)
    return (tokens[at].name,) if is_operand(word) and not _NO_ALIAS.fullmatch(word) else ()


def _define(head: list[Token], results: Results, tables: dict[str, Results]) -> None:
    """`head` ends with the name of a view or a WITH, and perhaps the names of its columns."""
    if head[-1].word == "(":
        names = [one.name for one in head[-1].inner[::2]]
        head, results = head[:-1], list(zip(names, (kind for _, kind in results), strict=False))
    tables[head[-1].name] = results


def _scope(sources: list[Source]) -> Scope:
    return {
        (alias, name): kind
        for aliases, results in sources
        for alias in ("", *aliases)
        for name, kind in results
    }


def _results(item: list[Token], sources: list[Source]) -> Results:
    *rest, last = item
    before = rest[-1].word if rest else ""
    if last.text == "*":
        owned = (one for one in sources if before != "." or rest[-2].name in one[0])
        return [one for names, results in owned if "excluded" not in names for one in results]
    labelled = before == "AS" or (is_operand(before) and last.word != "(")
    return [(last.name, kind_of(rest if labelled else item))]


def _mark(tokens: list[Token], tables: dict[str, Results], scope: Scope) -> None:
    for at, token in enumerate(tokens):
        before = tokens[at - 1].word if at else ""
        if before == "IN" and len(token.inner) == 1 and is_query(token.inner[0]):
            token.inner = token.inner[0].inner  # or SQLite may take it for a list of one value
        if is_query(token):
            if token.kind != ROWS:
                results = _query(token.inner, tables, scope)
                single = len(results) == 1 and before not in ("IN", "EXISTS")
                token.kind = results[0][1] if single else ROWS
        elif token.inner:
            _mark(token.inner, tables, scope)
            token.kind = _enclosed(before, token)
        elif _FRACTION.fullmatch(token.word):
            token.kind = Kind("decimal")
        elif word_at(tokens, at + 1) not in ("(", "."):
            owner = tokens[at - 2].name if before == "." else ""
            token.kind = scope.get((owner, token.name), Kind())


def _enclosed(function: str, token: Token) -> Kind:
    """The kind of a CASE, of a value in brackets, or of a call by its arguments."""
    inner = token.inner
    if token.word == "CASE":
        starts = [at + 1 for at, one in enumerate(inner) if one.word in ("THEN", "ELSE")]
        return _common([kind_of(until(inner[at:], "WHEN", "ELSE")) for at in starts])
    first, *others = map(kind_of, split(inner, ","))
    if function == "CAST":
        name = word_at(target := split(inner, "AS")[-1], 0)
        other = Kind("float" if name in FLOAT_TYPES else "")
        return decimal_kind(size_of(target)) if name in DECIMAL_TYPES else other
    if function == "ROUND" and first.name == "decimal":
        places = "".join(one.text for one in split(inner, ",")[1]) if others else "0"
        return Kind("decimal", int(places) if places.isdigit() else None)
    if function in ("SUM", "ABS", "ROUND", "COUNT"):
        return _number(Kind() if function == "COUNT" else first)
    if function == "AVG":
        return _common([_number(first), Kind("decimal")])
    if function in ("COALESCE", "MIN", "MAX"):
        return _common([first, *others])
    if function in ("LAG", "LEAD"):
        return _common([first, *others[1:]])
    keeps = function in ("NULLIF", "FIRST_VALUE", "LAST_VALUE")
    return first if keeps or not (others or is_operand(function)) else Kind()


def _number(kind: Kind) -> Kind:
    return kind if kind.name in ("float", "decimal") else Kind("number")


def _common(kinds: list[Kind]) -> Kind:
    """A server gives all the branches of a CASE, coalesce or UNION one type."""
    if len(set(kinds)) == 1:
        return kinds[0]
    names = [kind.name for kind in kinds if kind.name]
    return Kind(next((one for one in ("float", "decimal", "text", *names) if one in names), ""))
