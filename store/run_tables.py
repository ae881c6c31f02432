"""Reads and writes environments, scripts and runs."""

from collections.abc import Iterable, Sequence

from pydantic import TypeAdapter

from store.database import Database, Row, insert
from store.issues import digest
from store.runs import Environment, Run

_RUN = TypeAdapter(Run)
_ENVIRONMENT = TypeAdapter(Environment)


class RunTables:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save_environments(self, environments: Iterable[Environment]) -> None:
        columns = ("id", "name", "release", "build", "python_version")
        rows = [
            {
                **{column: getattr(environment, column) for column in columns},
                "record": _ENVIRONMENT.dump_json(environment).decode(),
            }
            for environment in environments
        ]
        with self._database.connect() as connection:
            known = {found for (found,) in connection.execute("SELECT id FROM environments").fetchall()}
            insert(connection, "environments", [row for row in rows if row["id"] not in known], unique="id")

    def environments(self) -> list[Environment]:
        """Every environment that a sweep has used."""
        with self._database.connect() as connection:
            rows = connection.execute("SELECT record FROM environments").fetchall()
        return [_ENVIRONMENT.validate_json(record) for (record,) in rows]

    def save(self, runs: Sequence[tuple[str, Run]], sweep: int | None = None) -> None:
        """Records runs, each with its script's text. One that is already there is left as it is."""
        if not runs:
            return
        scripts = [{"digest": run.key.script, "text": script} for script, run in runs]
        logs = [{"id": run.id, "script": run.key.script, "record": _RUN.dump_json(run).decode()} for _, run in runs]
        with self._database.connect() as connection:
            insert(connection, "scripts", scripts, unique="digest")
            insert(connection, "run_logs", logs, unique="id")
            insert(connection, "runs", [_run_row(run, sweep) for _, run in runs], unique="id")

    def script_digests(self) -> set[str]:
        """The digest of every script that has been run."""
        with self._database.connect() as connection:
            return {found for (found,) in connection.execute("SELECT digest FROM scripts").fetchall()}

    def seconds_by_script(self) -> dict[str, float]:
        """The time that each script's runs have taken, by its digest."""
        with self._database.connect() as connection:
            return dict(connection.execute("SELECT script, sum(seconds) FROM runs GROUP BY script").fetchall())

    def script(self, script_digest: str) -> str | None:
        with self._database.connect() as connection:
            row = connection.execute("SELECT text FROM scripts WHERE digest = ?", [script_digest]).fetchone()
        return row[0] if row else None

    def scripts(self, digests: Sequence[str]) -> dict[str, str]:
        query = "SELECT digest, text FROM scripts WHERE digest IN (SELECT unnest(?::VARCHAR[]))"
        with self._database.connect() as connection:
            return dict(connection.execute(query, [list(digests)]).fetchall())

    def of_script(self, script: str) -> list[Run]:
        return self._select("script = ?", digest(script))

    def get(self, ids: Sequence[str]) -> list[Run]:
        """The stored runs among ``ids``, in that order."""
        found = {run.id: run for run in self._select("id IN (SELECT unnest(?::VARCHAR[]))", list(ids))}
        return [found[run_id] for run_id in ids if run_id in found]

    def _select(self, condition: str, parameter: object) -> list[Run]:
        # Finding the rows first spares DuckDB from reading every record.
        query = f"""SELECT record FROM run_logs
                    WHERE rowid IN (SELECT rowid FROM run_logs WHERE {condition}) ORDER BY rowid"""
        with self._database.connect() as connection:
            rows = connection.execute(query, [parameter]).fetchall()
        return [_RUN.validate_json(record) for (record,) in rows]


def _run_row(run: Run, sweep: int | None) -> Row:
    return {
        "id": run.id,
        "script": run.key.script,
        "environment": run.key.environment,
        "release": run.release,
        "mode": run.key.mode.value,
        "seed": run.key.seed,
        "attempt": run.key.attempt,
        "exit_code": run.exit_code,
        "signal": run.signal,
        "limit_hit": run.limit and run.limit.value,
        "error_type": run.errors[0].type if run.errors else None,
        "seconds": run.seconds,
        "sweep": sweep,
    }
