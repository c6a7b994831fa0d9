"""SQLite, DuckDB and a private PostgreSQL server, behind one fixture."""

import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from glob import glob
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import psycopg
import pytest

TYPES = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE PRECISION", str: "TEXT"}


@contextmanager
def postgresql():
    """A connection to a new server, which listens on loopback only and is gone afterwards."""
    folders = [os.environ["PATH"], *glob("/usr/lib/postgresql/*/bin")]
    server = shutil.which("postgres", path=os.pathsep.join(folders))
    if not server:
        pytest.skip("needs PostgreSQL, which `make test` installs")
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with TemporaryDirectory() as folder, socket.socket() as probe:

        def run(program, *arguments):
            command = [Path(server).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True)

        password = secrets.token_hex()
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)
        run(
            "initdb", "-N", "-Utest", "-Ascram-sha-256", "--pwfile=password", "-EUTF8", "--locale=C"
        )
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        settings = f"-h 127.0.0.1 -p {port} -k '' -F -c statement_timeout=60s"
        run("pg_ctl", "-l", "log", "-o", settings, "-w", "start")
        try:
            address = f"postgresql://test:{password}@127.0.0.1:{port}/postgres"
            with psycopg.connect(address, autocommit=True, cursor_factory=psycopg.RawCursor) as own:
                yield own
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")


class Database:
    def __init__(self, name, connection):
        self.name, self.connection = name, connection

    def answers(self, expression, rows, column_type=None):
        """The expression's value for each row. By default, the first row gives the types.

        `column_type` is one type for all columns, or a type for each name.
        """
        types = (
            column_type if isinstance(column_type, dict) else dict.fromkeys(rows[0], column_type)
        )
        columns = ", ".join(
            '"{}" {}'.format(name.replace('"', '""'), types[name] or TYPES[type(value)])
            for name, value in rows[0].items()
        )
        execute = self.connection.execute
        execute("DROP TABLE IF EXISTS t")
        execute(f"CREATE TABLE t (row_id INTEGER, {columns})")
        marks = (f"${k}" if self.name == "postgresql" else "?" for k in range(1, 32_000))
        lines = (", ".join([str(i), *(next(marks) for _ in row)]) for i, row in enumerate(rows))
        cells = [cell for row in rows for cell in row.values()]
        if self.name != "sqlite":  # as text, so that no driver rounds a value or drops a NaN
            cells = [None if cell is None else str(cell) for cell in cells]
        execute(f"INSERT INTO t VALUES ({'), ('.join(lines)})", cells)
        return [row[0] for row in execute(f"SELECT {expression} FROM t ORDER BY row_id").fetchall()]


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgresql"])
def database(request):
    opened = {
        "sqlite": lambda: closing(sqlite3.connect(":memory:")),
        "duckdb": lambda: duckdb.connect(config={"threads": 1}),
        "postgresql": postgresql,
    }
    with opened[request.param]() as connection:
        yield Database(request.param, connection)
