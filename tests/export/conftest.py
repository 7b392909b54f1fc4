"""Real SQL engines. Each loads a frame and runs a query."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest


def find_postgres_directory():
    """Debian does not put the server's programs on the path."""
    paths = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(path).parent for path in paths if path), None)


@contextmanager
def connect_to_postgres():
    """Start a server that listens only on a socket in a temporary directory."""
    if (programs := find_postgres_directory()) is None:
        pytest.skip("PostgreSQL's initdb is not installed")
    # The server refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def run_program(name, *arguments):
            command = [programs / name, "-D", f"{directory}/data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, stdout=subprocess.DEVNULL)

        run_program("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-k {directory} -c listen_addresses='' -c fsync=off -c jit=off"
        run_program("pg_ctl", "-o", options, "-l", f"{directory}/log", "-w", "start")
        try:
            with psycopg.connect(
                host=directory, user="test", dbname="postgres", autocommit=True
            ) as connection:
                yield connection
        finally:
            run_program("pg_ctl", "-m", "immediate", "stop")


def quote_name(name):
    return '"' + name.replace('"', '""') + '"'


class Engine:
    def __init__(self, dialect, connection):
        self.dialect, self._connection = dialect, connection

    def _get_type(self, column):
        types = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "m": "INTERVAL"}
        if self.dialect == "sqlite":
            return ""
        if column.dtype.kind == "M":
            return "TIMESTAMPTZ" if column.dt.tz else "TIMESTAMP"
        if column.dtype == "float32":
            return "REAL"
        return "TIME" if column.dtype == object else types.get(column.dtype.kind, "TEXT")

    def _convert_value(self, row, value):
        if isinstance(value, np.bool):
            return bool(value)
        if pd.isna(value):
            # Both spellings of a missing number occur.
            return value if isinstance(value, float) and row % 2 else None
        if isinstance(value, pd.Timedelta):
            return value.total_seconds() if self.dialect == "sqlite" else value.to_pytimedelta()
        return value.isoformat() if hasattr(value, "isoformat") else value

    def load_table(self, name, frame):
        """Add the column "row", which holds each row's position."""
        frame, table = frame.assign(row=range(len(frame))), quote_name(name)
        columns = ", ".join(f"{quote_name(key)} {self._get_type(frame[key])}" for key in frame)
        self._connection.execute(f"DROP TABLE IF EXISTS {table}")
        self._connection.execute(f"CREATE TABLE {table} ({columns})")
        is_float = [dtype.kind == "f" for dtype in frame.dtypes]
        values = [
            self._convert_value(row * flag, value)
            for row, record in enumerate(frame.itertuples(index=False))
            for flag, value in zip(is_float, record, strict=True)
        ]
        marks = ", ".join(["%s" if self.dialect == "postgres" else "?"] * frame.shape[1])
        self._connection.execute(
            f"INSERT INTO {table} VALUES {', '.join([f'({marks})'] * len(frame))}", values
        )

    def run_query(self, query):
        cursor = self._connection.execute(query)
        result = pd.DataFrame(
            cursor.fetchall(), columns=[column[0] for column in cursor.description]
        )
        return result.sort_values("row").drop(columns="row").reset_index(drop=True)


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def engine(request):
    connect = {
        "sqlite": lambda: closing(sqlite3.connect(":memory:")),
        "duckdb": duckdb.connect,
        "postgres": connect_to_postgres,
    }[request.param]
    with connect() as connection:
        yield Engine(request.param, connection)
