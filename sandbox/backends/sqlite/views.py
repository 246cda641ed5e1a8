"""The queries behind a world's views, so that a statement can be checked with what they sort."""

from functools import lru_cache

from sandbox.backends.sqlite.sql_text import Token, as_sql, parse, until, walk, word_at


class Views:
    def __init__(self) -> None:
        self._defined: dict[str, str] = {}  # by name, each as a part of a WITH
        self.written_out = lru_cache(maxsize=1024)(self._written_out)

    def note(self, statement: list[Token]) -> None:
        """Call before the statement is rewritten."""
        head = until(statement, "AS")
        if [one.word for one in head[:2]] == ["CREATE", "VIEW"]:
            name = head[-2:] if head[-1].word == "(" else head[-1:]  # it may name its columns
            query = as_sql(statement[len(head) + 1 :])
            self._defined[name[0].name] = f"{as_sql(name)} AS ({query})"

    def _written_out(self, sql: str) -> str:
        """The same statement, with the views that it reads defined in a WITH."""
        if not self._defined:
            return sql
        tokens, used = parse(sql), list[str]()
        pending = list(walk(tokens))
        # A part of the statement's own WITH hides a view of that name.
        hidden = {
            one.name
            for at, one in enumerate(tokens)
            if (word_at(tokens, at + 1), word_at(tokens, at + 2)) == ("AS", "(")
        }
        while pending:
            if (name := pending.pop().name) in self._defined and name not in {*used, *hidden}:
                used.append(name)
                pending += walk(parse(self._defined[name]))
        if not used:
            return sql
        views = ",".join(query for name, query in self._defined.items() if name in used)
        if word_at(tokens, 0) != "WITH":
            return f"WITH {views} {sql}"
        start = 2 if word_at(tokens, 1) == "RECURSIVE" else 1
        return f"{as_sql(tokens[:start])} {views},{as_sql(tokens[start:])}"
