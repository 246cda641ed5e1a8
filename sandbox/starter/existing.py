"""Writing a suite for the tables or the service that a project already has."""

import json
import os
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

from sandbox.engine.world import World
from sandbox.errors import InputError
from sandbox.starter.scaffold import SUITE, with_schema_line, write_files, write_project
from sandbox.starter.schemas import schema_files
from sandbox.suite.suite import load_settings

_CASE_FILE = Path("cases/first.yaml")
_MODULE = re.compile(r"\w+(\.\w+)*")
_WORLD = '''"""The world that the cases run in."""

{imports}
from sandbox import World

world = World(
    {name},
    tables={tables},
    database={database},
    tools=[],  # your functions. A parameter typed Session gets the trial's database.
    refusals=[],  # your exceptions that mean "no"
    floors=[],  # functions that assert what must never happen
)
'''
_SERVICE = """world:
  name: {name}
  database: {database}
  {tables}
  service: {command}  # it must listen on $PORT
  # env: {{DB_URL: $DATABASE_URL}}  # if it reads another variable than DATABASE_URL
  tools: openapi:/openapi.json  # or openapi:FILE, mcp:/mcp, mcp:stdio or ["POST /refunds", ...]
  # settle: 0  # the seconds that its slowest background job takes, or 0 if it has none
  # floors: [checks:no_overdraft]  # functions that assert what must never happen
# reference: cmd:env API_URL=$SANDBOX_HTTP_URL python ../agent.py $SANDBOX_TASK  # a right agent
"""
_SUITE = """# fixtures: fixtures.yaml  # the rows that every case starts with, as TABLE: [ROWS]
trials: 20
"""
_CASE = """{known}id: first
task: Write here what a customer asks for.
draft: true  # delete this line once `expect` is filled in
# given:  # the rows that the case starts with
#   {table}: [{{{required}}}]
# expect:  # every row that should change. Any other change fails the trial.
#   added:
#     {table}: [{{{column}: VALUE}}]
"""


def create_suite(
    folder: Path, source: str | None, service: str | None, database: str
) -> tuple[dict[str, bool], InputError | None]:
    """The files are kept even if the world does not load yet, with the reason, since a service
    often needs a line or two that only its owner knows."""
    suite, files = folder / SUITE, {}
    if service:
        settings = _service_settings(suite, source, service, database)
    else:
        assert source
        settings = "world: world_setup:world\n"
        files[f"{SUITE}/world_setup.py"] = _world_file(suite, source, database)
    files[f"{SUITE}/suite.yaml"] = with_schema_line(Path("suite.yaml"), settings + _SUITE)
    written = write_project(folder, files)
    try:
        world, problem = load_settings(suite)[2], None
        files = schema_files(world)  # which is the first to need the world's database
    except InputError as error:
        world, problem, files = None, error, {}
    files[_CASE_FILE.as_posix()] = with_schema_line(_CASE_FILE, _first_case(world))
    write_files(suite, files)
    return written | dict.fromkeys(files, True), problem


def _service_settings(suite: Path, source: str | None, command: str, database: str) -> str:
    tables = "# setup: cd .. && alembic upgrade head  # unless the service makes its own tables"
    if source:
        if source.endswith(".py") or not Path(source).is_file():
            raise InputError(f"with --service, --from is a .sql or SQLite file, and not {source}")
        tables = f"schema: {_quoted(os.path.relpath(source, suite))}"
    name, command = _quoted(suite.resolve().parent.name), _quoted(f"cd .. && {command}")
    return _SERVICE.format(name=name, database=database, tables=tables, command=command)


def _world_file(suite: Path, source: str, database: str) -> str:
    if Path(source).is_file() and not source.endswith(".py"):
        imports = "from pathlib import Path\n"
        tables = f"Path(__file__).parent / {_quoted(os.path.relpath(source, suite))}"
    else:
        tables = _module_name(source)
        imports = f"import {tables}"
    name = _quoted(suite.resolve().parent.name)
    return _WORLD.format(imports=imports, name=name, tables=tables, database=_quoted(database))


def _module_name(source: str) -> str:
    """As it is imported from the current folder."""
    if Path(source).exists():
        source = ".".join(Path(os.path.relpath(source)).with_suffix("").parts)
    elif Path(source).suffix.lower() in (".py", ".sql", ".db", ".sqlite", ".sqlite3"):
        raise InputError(f"{source} does not exist")
    if not _MODULE.fullmatch(source):
        raise InputError(f"{source} is neither a file nor a module that can be imported from here")
    return source.removesuffix(".__init__")


def _first_case(world: World | None) -> str:
    if not (world and world.schema.tables):
        return _CASE.format(known="", table="TABLE", required="COLUMN: VALUE", column="COLUMN")
    tables = world.schema.tables.values()
    known = [_comment("Tools", world.toolbox), *(_comment(t.name, t.columns) for t in tables)]
    table = max(tables, key=lambda one: len(one.core.foreign_keys))
    needed = list(filter(table.is_required, table.columns)) or list(table.columns)
    return _CASE.format(
        known="".join(known),
        table=_printable(table.name),
        required=_printable(", ".join(f"{name}: VALUE" for name in needed)),
        column=_printable(needed[-1]),
    )


def _comment(title: str, names: Iterable[str]) -> str:
    text = _printable(f"{title}: {', '.join(names) or 'none yet'}")
    return textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="#   ") + "\n"


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _quoted(text: str) -> str:
    """JSON's quotes are also YAML's and Python's."""
    return json.dumps(text, ensure_ascii=False)
