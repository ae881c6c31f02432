from datetime import UTC, datetime

from store.database import Database, apply_migrations
from store.exchanges import Exchange, Reply, ReplyEnding
from store.issues import IssueKey
from store.store import Store


def test_a_store_of_format_3_opens_whole_and_keeps_exchanges_by_issue(tmp_path):
    with Database(tmp_path).connect() as connection:
        apply_migrations(connection, 3)
        connection.execute("INSERT INTO scripts VALUES ('digest', 'text')")
    store, ours, theirs = Store(tmp_path), IssueKey("a/b", 1), IssueKey("c/d", 1)
    reply = Reply(ReplyEnding.CUT_OFF, "'); DROP TABLE runs; --", 12, 3)
    first, second, other = (
        Exchange(key, "text", "m", turn, "Be brief.", "Why?", reply, datetime(2026, 1, turn, tzinfo=UTC))
        for key, turn in ((ours, 1), (ours, 2), (theirs, 1))
    )
    for exchange in (second, other, first):
        store.exchanges.save(exchange)
    assert store.exchanges.of([ours, IssueKey("a/b", 2)]) == {ours: [first, second]}
    assert (store.exchanges.of([]), store.runs.script("digest")) == ({}, "text")
