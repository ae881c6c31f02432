"""The store: one folder that holds all that torchscrub knows about a backlog."""

import os
from pathlib import Path

from store import exports, journal
from store.build_findings import BuildFindings
from store.database import FORMAT_VERSION, Database, StoreError, apply_migrations
from store.exchanges import ExchangeTable
from store.finding_tables import FindingTables, SweepTable
from store.history_tables import CheckTable, CulpritTable
from store.issue_tables import IssueTables
from store.proposal_tables import ProposalTables
from store.run_tables import RunTables
from store.submissions import SubmissionTable
from store.syncs import SyncTable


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
            self._migrate()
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

    def _migrate(self) -> None:
        """Brings the file to this release's format and up to date with its journal, in one transaction."""
        self.database.refuse_if_missing()
        self.database.create()
        with self.database.connect() as connection:
            if (version := apply_migrations(connection, journal.FIRST_FORMAT)) > FORMAT_VERSION:
                raise StoreError(
                    f"The store in {self.folder} has format {version}, and this torchscrub reads up to "
                    f"{FORMAT_VERSION}. Upgrade torchscrub."
                )
            journal.catch_up(self.database, connection)  # first, since its entries have the format of their time
            apply_migrations(connection, FORMAT_VERSION)

    def export(self, folder: Path | None = None) -> list[Path]:
        """Writes every table and view as a Parquet file, by default in the store's own folder for them."""
        return exports.write(self.database, folder or self.database.export)
