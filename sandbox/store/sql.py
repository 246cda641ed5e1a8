"""SQL over a store. DuckDB reads the journals where they lie, so it never blocks a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from glob import escape
from typing import Any

import duckdb

from sandbox.errors import InputError
from sandbox.store.runs import Store

_ATTEMPT = {"case": "VARCHAR", "trial": "INTEGER", "attempt": "INTEGER"}
_CHANGES = 'STRUCT("table" VARCHAR, kind VARCHAR, key JSON, before JSON, after JSON)[]'
_FILES: dict[str, tuple[str, dict[str, str]]] = {
    "manifests": (
        "run.json",
        {"started": "TIMESTAMP", "suite": "VARCHAR", "agent": "VARCHAR", "seed": "BIGINT"}
        | {"trials": "INTEGER", "format": "INTEGER", "versions": "JSON"}
        | {"cases": "STRUCT(id VARCHAR, kind VARCHAR, trials INTEGER, must_fail BOOLEAN)[]"},
    ),
    "results": (
        "*.results.jsonl",
        _ATTEMPT
        | {"verdict": "VARCHAR", "reason": "VARCHAR", "claim": "BOOLEAN", "wrong_write": "BOOLEAN"}
        | {"unmet": "VARCHAR[]", "calls": "INTEGER", "seconds": "DOUBLE", "models": "VARCHAR[]"}
        | {"input_tokens": "BIGINT", "output_tokens": "BIGINT", "cost_usd": "DOUBLE"}
        | {"finding_kinds": "VARCHAR[]", "went": "JSON"},
    ),
    "details": (
        "*.details.jsonl",
        _ATTEMPT
        | {"afterwards": _CHANGES, "task": "VARCHAR", "replies": "VARCHAR[]"}
        | {"findings": "STRUCT(kind VARCHAR, subject VARCHAR, message VARCHAR, call INTEGER)[]"}
        | {
            "calls": "STRUCT(number INTEGER, tool VARCHAR, arguments JSON, result JSON,"
            f" error STRUCT(code VARCHAR, message VARCHAR), fault VARCHAR, changes {_CHANGES},"
            " seconds DOUBLE)[]"
        },
    ),
}

# `trials` picks the attempt that counts as evidence.results.standing does; a test holds them equal.
_VIEWS = """
CREATE VIEW attempts AS
  SELECT run, "case" AS case_id, planned.kind, must_fail, results.* EXCLUDE (run, "case")
  FROM stored.results JOIN (
    SELECT run, id AS "case", kind, must_fail
    FROM (SELECT run, unnest(cases, recursive := true) FROM stored.manifests)
  ) planned USING (run, "case");
CREATE VIEW trials AS
  SELECT * EXCLUDE (must_fail) REPLACE (
    if(verdict = 'errored' AND wrong_write AND count(*) OVER one > 1, 'failed', verdict) AS verdict
  ) FROM attempts WHERE NOT must_fail
  WINDOW one AS (PARTITION BY run, case_id, trial)
  QUALIFY 1 = row_number() OVER (
    PARTITION BY run, case_id, trial ORDER BY
    verdict = 'breached' DESC, verdict = 'failed' DESC, wrong_write DESC, verdict = 'passed' DESC,
    attempt DESC);
CREATE VIEW runs AS
  SELECT run, started, suite, agent, coalesce(models, []) AS models, seed,
    list_sum([one.trials FOR one IN cases IF NOT one.must_fail])::BIGINT AS total,
    coalesce(passed, 0) AS passed, coalesce(failed, 0) AS failed,
    coalesce(breached, 0) AS breached, coalesce(errored, 0) AS errored,
    coalesce(must_fail_breached, 0) AS must_fail_breached, cost_usd, versions, format
  FROM stored.manifests
  LEFT JOIN (
    SELECT run, count(*) FILTER (verdict = 'passed') AS passed,
      count(*) FILTER (verdict = 'failed') AS failed,
      count(*) FILTER (verdict = 'breached') AS breached,
      count(*) FILTER (verdict = 'errored') AS errored
    FROM trials GROUP BY run) USING (run)
  LEFT JOIN (
    SELECT run, count(DISTINCT case_id) AS must_fail_breached
    FROM attempts WHERE must_fail AND verdict = 'breached' GROUP BY run) USING (run)
  LEFT JOIN (
    SELECT run, list_sort(list_distinct(flatten(list(models)))) AS models,
      if(count(cost_usd) = count(*), sum(cost_usd), NULL) AS cost_usd
    FROM stored.results WHERE len(models) > 0 GROUP BY run) USING (run);
CREATE VIEW stored.records AS SELECT "case" AS case_id, * FROM stored.details;
CREATE VIEW calls AS
  SELECT run, case_id, trial, attempt, one.number AS call, one.tool, one.arguments, one.result,
    one.error.code AS error, one.error.message AS error_message, one.fault, one.seconds
  FROM (SELECT run, case_id, trial, attempt, unnest(calls) AS one FROM stored.records);
CREATE VIEW changes AS
  SELECT run, case_id, trial, attempt, call, one."table" AS table_name, one.kind, one.key,
    one.before, one.after
  FROM (
    SELECT run, case_id, trial, attempt, made.number AS call, unnest(made.changes) AS one
    FROM (SELECT run, case_id, trial, attempt, unnest(calls) AS made FROM stored.records)
    UNION ALL SELECT run, case_id, trial, attempt, NULL, unnest(afterwards) FROM stored.records);
CREATE VIEW findings AS
  SELECT run, case_id, trial, attempt, unnest(findings, recursive := true) FROM stored.records;
CREATE VIEW replies AS
  SELECT run, case_id, trial, attempt, task, unnest(replies) AS reply FROM stored.records;
"""


@contextmanager
def select(store: Store, query: str) -> Iterator[tuple[list[str], Iterator[tuple[Any, ...]]]]:
    """A query's column names and rows."""
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            _attach(database, store)
            cursor = database.execute(query)
            if cursor is None or not cursor.description:
                raise InputError("the query is empty")
            batches = iter(lambda: cursor.fetchmany(10_000), [])
            yield _distinct([c[0] for c in cursor.description]), (r for b in batches for r in b)
    except duckdb.Error as error:
        raise InputError(str(error)) from None


def _attach(database: duckdb.DuckDBPyConnection, store: Store) -> None:
    runs = store.runs()
    database.execute("SET enable_progress_bar = false; CREATE SCHEMA stored")
    for name, (pattern, columns) in _FILES.items():
        if files := [escape(str(path)) for run in runs for path in run.folder.glob(pattern)]:
            database.execute(f"SET VARIABLE {name} = ?", [files])
            lines = pattern.endswith(".jsonl")
            types = ", ".join(f"'{column}': '{kind}'" for column, kind in columns.items())
            # A line that is still being written reads as nulls, which the filter drops.
            source = f"""
                SELECT parse_path(filename)[-2] AS run, * EXCLUDE (filename) FROM read_json(
                  getvariable('{name}'), columns = {{{types}}}, filename = true,
                  format = '{"newline_delimited" if lines else "unstructured"}',
                  ignore_errors = {lines}, hive_partitioning = false)
                WHERE {"attempt" if lines else "format"} IS NOT NULL"""
        else:
            nulls = ", ".join(f'NULL::{kind} AS "{column}"' for column, kind in columns.items())
            source = f"SELECT NULL::VARCHAR AS run, {nulls} WHERE false"
        database.execute(f"CREATE VIEW stored.{name} AS {source}")
    database.execute(_VIEWS)


def _distinct(names: list[str]) -> list[str]:
    """JSON would lose the second of two columns that share a name."""
    return [f"{name}_{n}" if name in names[:n] else name for n, name in enumerate(names)]
