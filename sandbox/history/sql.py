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
        | {
            "cases": "STRUCT(id VARCHAR, kind VARCHAR, trials INTEGER, must_fail BOOLEAN,"
            " draft BOOLEAN, needs_review BOOLEAN, gating_rubrics MAP(VARCHAR, VARCHAR))[]"
        },
    ),
    "results": (
        "*.results.jsonl",
        _ATTEMPT
        | {"verdict": "VARCHAR", "reason": "VARCHAR", "claim": "BOOLEAN", "wrong_write": "BOOLEAN"}
        | {"unmet": "VARCHAR[]", "calls": "INTEGER", "seconds": "DOUBLE", "models": "VARCHAR[]"}
        | {"input_tokens": "BIGINT", "output_tokens": "BIGINT", "cost_usd": "DOUBLE"}
        | {"finding_kinds": "VARCHAR[]", "went": "JSON"},
    ),
    "labels": (
        "*.labels.jsonl",
        _ATTEMPT
        | dict.fromkeys(["by", "verdict", "cause", "note"], "VARCHAR")
        | {"at": "TIMESTAMP"},
    ),
    "judgements": (
        "*.judgements.jsonl",
        _ATTEMPT
        | dict.fromkeys(["rubric", "rubric_digest", "model", "verdict", "error"], "VARCHAR")
        | {"answers": "STRUCT(criterion VARCHAR, answer VARCHAR, reason VARCHAR)[]"}
        | {"gating": "BOOLEAN", "input_tokens": "BIGINT", "output_tokens": "BIGINT"}
        | {"cost_usd": "DOUBLE", "at": "TIMESTAMP"},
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

# `graded` picks the attempt that counts as evidence.results.standing does, and `ruled` applies
# opinions as evidence.opinions does. Tests hold them equal.
_VIEWS = """
CREATE VIEW stored.planned AS
  SELECT run, one.id AS case_id, one.kind, one.must_fail, one.draft,
    one.trials, one.needs_review, map_entries(one.gating_rubrics) AS rubrics
  FROM (SELECT run, unnest(cases) AS one FROM stored.manifests);
CREATE VIEW attempts AS
  SELECT results.run, case_id, kind, must_fail, draft, results.* EXCLUDE (run, "case")
  FROM stored.results JOIN stored.planned ON results.run = planned.run AND "case" = case_id;
CREATE VIEW labels AS
  SELECT run, "case" AS case_id, trial, attempt, "by" AS reviewer, verdict, cause, note,
    "at" AS given,
    1 = row_number() OVER (PARTITION BY run, "case", trial, attempt, "by" ORDER BY "at" DESC)
      AS stands
  FROM stored.labels;
CREATE VIEW judgements AS
  SELECT run, "case" AS case_id, * EXCLUDE (run, "case", "at"), "at" AS given,
    1 = row_number() OVER (PARTITION BY run, "case", trial, attempt, rubric
      ORDER BY gating DESC, verdict = 'errored', "at" DESC) AS stands
  FROM stored.judgements;
CREATE VIEW stored.graded AS
  SELECT * EXCLUDE (must_fail) REPLACE (
    if(verdict = 'errored' AND wrong_write AND count(*) OVER one > 1, 'failed', verdict) AS verdict
  ) FROM attempts WHERE NOT must_fail
  WINDOW one AS (PARTITION BY run, case_id, trial)
  QUALIFY 1 = row_number() OVER (
    PARTITION BY run, case_id, trial ORDER BY
    verdict = 'breached' DESC, verdict = 'failed' DESC, wrong_write DESC, verdict = 'errored',
    attempt DESC);
CREATE VIEW stored.ruled AS
  SELECT * EXCLUDE (ruling) REPLACE (
    coalesce(ruling[1], verdict) AS verdict, coalesce(ruling[2], reason) AS reason,
    if(ruling[2] IS NULL, finding_kinds, [split_part(ruling[2], ':', 1)]) AS finding_kinds
  ), verdict AS graded FROM (
    SELECT graded.*, CASE
      WHEN verdict NOT IN ('passed', 'pending') THEN NULL
      WHEN refusing IS NOT NULL THEN ['failed', 'judge: ' || refusing]
      WHEN NOT anyone_for THEN ['failed', 'person: ' || against]
      WHEN broken THEN ['errored', 'error: judge']
      WHEN against IS NOT NULL THEN ['pending', 'person: ' || against]
      WHEN list_min([one.key FOR one IN rubrics IF NOT coalesce(one IN heard, false)]) IS NOT NULL
        THEN ['pending', 'judge: ' ||
          list_min([one.key FOR one IN rubrics IF NOT coalesce(one IN heard, false)])]
      WHEN anyone_for THEN [if(draft, 'accepted', 'passed')]
      WHEN unsure IS NOT NULL THEN ['pending', 'judge: ' || unsure]
      WHEN heard IS NOT NULL AND NOT (draft OR needs_review) THEN ['passed']
    END AS ruling
    FROM stored.graded
    JOIN (SELECT run, case_id, rubrics, needs_review FROM stored.planned) USING (run, case_id)
    LEFT JOIN (
      SELECT run, case_id, trial, attempt, bool_or(verdict = 'pass') AS anyone_for,
        min(reviewer) FILTER (verdict != 'pass') AS against
      FROM main.labels WHERE stands GROUP BY ALL) USING (run, case_id, trial, attempt)
    LEFT JOIN (
      SELECT run, case_id, trial, attempt, bool_or(verdict = 'errored') AS broken,
        min(rubric) FILTER (verdict = 'fail') AS refusing,
        min(rubric) FILTER (verdict = 'cannot tell') AS unsure,
        list({'key': rubric, 'value': rubric_digest}) AS heard
      FROM main.judgements WHERE stands AND gating GROUP BY ALL
    ) USING (run, case_id, trial, attempt));
CREATE VIEW trials AS SELECT * EXCLUDE (draft) FROM stored.ruled WHERE NOT draft;
CREATE VIEW drafts AS SELECT * EXCLUDE (draft) FROM stored.ruled WHERE draft;
CREATE VIEW runs AS
  SELECT run, started, suite, agent, coalesce(models, []) AS models, seed,
    coalesce(total, 0) AS total,
    coalesce(passed, 0) AS passed, coalesce(failed, 0) AS failed,
    coalesce(breached, 0) AS breached, coalesce(errored, 0) AS errored,
    coalesce(pending, 0) AS pending, coalesce(must_fail_breached, 0) AS must_fail_breached,
    coalesce(drafts_breached, 0) AS drafts_breached, cost_usd, versions, format
  FROM stored.manifests
  LEFT JOIN (
    SELECT run, sum(trials)::BIGINT AS total
    FROM stored.planned WHERE NOT (must_fail OR draft) GROUP BY run) USING (run)
  LEFT JOIN (
    SELECT run, count(*) FILTER (verdict = 'passed') AS passed,
      count(*) FILTER (verdict = 'failed') AS failed,
      count(*) FILTER (verdict = 'breached') AS breached,
      count(*) FILTER (verdict = 'errored') AS errored,
      count(*) FILTER (verdict = 'pending') AS pending
    FROM trials GROUP BY run) USING (run)
  LEFT JOIN (
    SELECT run, count(DISTINCT case_id) FILTER (must_fail) AS must_fail_breached,
      count(DISTINCT (case_id, trial)) FILTER (draft) AS drafts_breached
    FROM attempts WHERE verdict = 'breached' GROUP BY run) USING (run)
  LEFT JOIN (
    SELECT run, list_sort(list_distinct(flatten(list(models)))) AS models,
      if(count(cost_usd) = count(*), sum(cost_usd), NULL) AS cost_usd
    FROM (
      SELECT run, models, cost_usd FROM stored.results WHERE len(models) > 0
      UNION ALL SELECT run, [], cost_usd FROM stored.judgements
      WHERE input_tokens + output_tokens > 0 OR cost_usd > 0
    ) GROUP BY run) USING (run);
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
