"""The store: one folder that holds all that torchscrub knows about a backlog."""

import os
from pathlib import Path

import duckdb

from store.build_findings import BuildFindings
from store.database import Database, StoreError
from store.exchanges import ExchangeTable
from store.finding_tables import FindingTables, SweepTable
from store.history_tables import CheckTable, CulpritTable
from store.issue_tables import IssueTables
from store.proposal_tables import ProposalTables
from store.run_tables import RunTables
from store.submissions import SubmissionTable
from store.syncs import SyncTable

# A row group is held in memory whole, and the default is large enough for every body of a backlog.
_PARQUET = "FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 4096"
# DuckDB keeps all that it reads until it meets its limit, and an export reads everything.
_LEAN = "SET threads = 1; SET memory_limit = '128MB'"


class Store:
    """Opens the store in ``folder``, creating or migrating it. Any number of processes may hold one at once.

    A store that cannot be written opens only for a caller that is ``only_reading``. One that is opened
    ``untouched`` refuses every write, and is neither created nor migrated.
    """

    def __init__(self, folder: str | os.PathLike[str], *, only_reading: bool = False, untouched: bool = False) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self.database = Database(self.folder)
        if untouched:
            self.database.leave_untouched()
        elif self.database.is_read_only():
            if not only_reading:
                raise StoreError(f"The store in {self.folder} is read-only, and this needs to write to it.")
            self.database.work_on_copy()
        if self.database.writes:
            self.database.migrate()
        self.issues = IssueTables(self.database)
        self.runs = RunTables(self.database)
        self.findings = FindingTables(self.database)
        self.builds = BuildFindings(self.database)
        self.sweeps = SweepTable(self.database)
        self.submissions = SubmissionTable(self.database)
        self.exchanges = ExchangeTable(self.database)
        self.culprits = CulpritTable(self.database)
        self.checks = CheckTable(self.database)
        self.syncs = SyncTable(self.database)
        self.proposals = ProposalTables(self.database)

    def export(self, folder: Path) -> list[Path]:
        """Writes every table and view as a Parquet file, all from one moment. No reader sees half a file."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"Cannot export to {folder}: {error.strerror}.") from error
        try:
            return self._export(folder, lean=True)
        except duckdb.OutOfMemoryException:  # thousands of very long texts in a row
            return self._export(folder, lean=False)

    def _export(self, folder: Path, *, lean: bool) -> list[Path]:
        written = []
        with self.database.connect() as connection:
            if lean:
                connection.execute(_LEAN)
            for (name,) in connection.execute("SELECT table_name FROM information_schema.tables ORDER BY 1").fetchall():
                draft = folder / f".{name}.parquet.part"
                connection.execute(f'COPY "{name}" TO ? ({_PARQUET})', [str(draft)])
                written.append(draft.replace(folder / f"{name}.parquet"))
        return written
