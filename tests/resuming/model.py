"""The rules of docs/resuming.md, for one topic with two partitions. Nothing here runs the product."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

PARTITIONS = (0, 1)
Offsets = list[int]


class Row(NamedTuple):
    n: int
    partition: int
    offset: int | None
    # How many records a roll-up has counted in it.
    times: int = 1
    is_expired: bool = False


class Pipeline(NamedTuple):
    """What an import does with its records."""

    route: str
    expires: bool

    @property
    def is_statement(self) -> bool:
        return self.route in ("filter", "merge")

    def kept(self, rows: list[Row]) -> list[Row]:
        return [row for row in rows if not (self.expires and row.is_expired)]

    def applied(self, rows: list[Row], records: list[Row]) -> tuple[list[Row], bool]:
        """The rows afterwards, and whether any was inserted."""
        rows = self.kept(rows)
        if self.route != "merge":
            new = self.kept([row for row in records if self.route != "filter" or row.n % 3])
            return rows + new, bool(new)
        counts = Counter(row.n - row.n % 4 for row in records)
        rows = [row._replace(times=row.times + counts.pop(row.n, 0)) for row in rows]
        return rows + [Row(n, 0, None, times) for n, times in counts.items()], bool(counts)


def arrives_expired(n: int) -> bool:
    return n % 7 > 3


@dataclass(eq=False)
class Log:
    """One cluster's copy of the topic."""

    records: list[list[int]] = field(default_factory=lambda: [[] for _ in PARTITIONS])
    earliest: Offsets = field(default_factory=lambda: [0 for _ in PARTITIONS])

    @property
    def ends(self) -> Offsets:
        return [len(records) for records in self.records]


@dataclass(eq=False)
class Table:
    has_offsets: bool
    rows: list[Row] = field(default_factory=list)
    # How many records had been produced when it, or the table that it is a copy of, last had an import.
    fed: int = -1
    # Changes whenever the user changes rows or columns.
    edition: int = 0

    def highest(self, checkpoint: "Checkpoint | None" = None) -> list[int]:
        """-1 for a partition without offsets, or with only such as may be from before the checkpoint's cluster."""
        highest = [-1 for _ in PARTITIONS]
        for _, partition, offset, *_ in self.rows if self.has_offsets else []:
            highest[partition] = max(highest[partition], -1 if offset is None else offset)
        return [-1 if checkpoint and highest[p] <= checkpoint.foreign[p] else highest[p] for p in PARTITIONS]


@dataclass(eq=False)
class Checkpoint:
    name: str | None
    table: Table
    is_marked: bool
    cluster: int
    position: Offsets
    left_at: list[int]
    foreign: list[int]
    row_count: int
    fed: int
    # The table's edition, if the last import left rows by which a copy can be known.
    edition: int | None


class Standing(Enum):
    UNKNOWN = auto()
    OWN = auto()
    NEW = auto()
    EMPTIED = auto()
    REPLACED = auto()


class Verdict(NamedTuple):
    """An import starts at `start`, or stops. Where the rules allow both, it may do either."""

    start: Offsets | None
    may_stop: bool


STOP = Verdict(None, True)


@dataclass
class Database:
    tables: dict[str, Table] = field(default_factory=dict)
    checkpoints: list[Checkpoint] = field(default_factory=list)

    def checkpoint_for(self, name: str) -> tuple[Checkpoint | None, bool]:
        """The checkpoint that counts, and whether it passes for the table's own."""
        table = self.tables.get(name)
        if marked := next((at for at in self.checkpoints if at.is_marked and at.table is table), None):
            return marked, True
        named = next((at for at in self.checkpoints if at.name == name), None)
        return named, named is not None and not named.is_marked and table is not None

    def verdict(self, name: str, logs: list[Log], given: dict[str, str], pipeline: Pipeline) -> Verdict:
        """For an import from the last of `logs`, with the properties that bear on resuming."""
        table = self.tables.get(name) or Table(has_offsets=True)
        checkpoint, is_own = self.checkpoint_for(name)
        standing, is_unsure = self._standing(table, checkpoint, is_own, pipeline.route == "staging")
        if pipeline.is_statement and not table.rows and standing in (Standing.OWN, Standing.EMPTIED):
            standing = Standing.EMPTIED if given.get("RESUME_FROM") == "table" else Standing.OWN
        start = _start(table, checkpoint, standing, logs, given)
        if not is_unsure:
            return Verdict(start, start is None)
        return Verdict(start, start is None or _start(table, checkpoint, Standing.REPLACED, logs, given) is None)

    def _standing(
        self, table: Table, checkpoint: Checkpoint | None, is_own: bool, is_staged: bool
    ) -> tuple[Standing, bool]:
        """With whether the table may also be taken for another."""
        if not table.rows:
            if checkpoint is None:
                return Standing.UNKNOWN, False
            return (Standing.NEW if not is_own else Standing.EMPTIED if checkpoint.row_count else Standing.OWN), False
        others = [at for at in self.checkpoints if at is not checkpoint and at.row_count == len(table.rows)]
        may_look_swapped = (
            bool(others) and not table.has_offsets and not (is_own and checkpoint and checkpoint.is_marked)
        )
        was_filled_as = [at for at in others if at.table is table and may_look_swapped]
        if checkpoint is None:
            is_renamed = any(at.name not in self.tables for at in was_filled_as)
            return (Standing.REPLACED if is_renamed else Standing.UNKNOWN), may_look_swapped
        if is_own:
            is_swapped = checkpoint.row_count != len(table.rows) and any(
                at.position != checkpoint.position for at in was_filled_as
            )
            return (Standing.REPLACED if is_swapped else Standing.OWN), may_look_swapped
        if table.has_offsets:
            is_same = table.highest(checkpoint) == checkpoint.left_at and max(checkpoint.left_at) >= 0
            is_same &= all(left < next_ for left, next_ in zip(checkpoint.left_at, checkpoint.position, strict=True))
            return (Standing.OWN if is_same else Standing.REPLACED), False
        if table.fed != checkpoint.fed or len(table.rows) != checkpoint.row_count:
            return Standing.REPLACED, False
        return Standing.OWN, is_staged or table.edition != checkpoint.edition

    def commit(
        self, name: str, logs: list[Log], start: Offsets, produced: int, marks: bool, pipeline: Pipeline
    ) -> None:
        log, (old, is_own) = logs[-1], self.checkpoint_for(name)
        table = self.tables.setdefault(name, Table(has_offsets=True))
        foreign = [-1 for _ in PARTITIONS]
        if old:
            foreign = table.highest() if old.cluster < len(logs) - 1 else list(map(min, old.foreign, table.highest()))
        records = [(log.records[p][at], p, at) for p in PARTITIONS for at in range(start[p], log.ends[p])]
        new = [Row(*record, is_expired=arrives_expired(record[0])) for record in records]
        (table.rows, has_inserted), table.fed = pipeline.applied(table.rows, new), produced
        keeps_mark = old is not None and is_own and old.is_marked
        kept_edition = old.edition if old and is_own and old.table is table and not new else None
        edition = table.edition if has_inserted else kept_edition
        if old and (is_own or self._name_of(old) is None):
            self.checkpoints.remove(old)
        self._clear(name)
        facts = (len(logs) - 1, log.ends, foreign, foreign, len(table.rows), produced, edition)
        checkpoint = Checkpoint(name, table, marks or keeps_mark, *facts)
        checkpoint.left_at = table.highest(checkpoint)
        self.checkpoints.append(checkpoint)

    def _name_of(self, checkpoint: Checkpoint) -> str | None:
        return next(
            (name for name, table in self.tables.items() if checkpoint.is_marked and table is checkpoint.table), None
        )

    def _clear(self, name: str | None) -> None:
        """A checkpoint under `name` follows its table."""
        if in_the_way := next((at for at in self.checkpoints if name and at.name == name), None):
            in_the_way.name = None
            self._clear(self._name_of(in_the_way))
            in_the_way.name = self._name_of(in_the_way)


def _start(
    table: Table, checkpoint: Checkpoint | None, standing: Standing, logs: list[Log], given: dict[str, str]
) -> Offsets | None:
    log, resume_from, highest = logs[-1], given.get("RESUME_FROM"), table.highest(checkpoint)
    first = _place(given.get("START_AT", "earliest"), log)
    if checkpoint and checkpoint.cluster != len(logs) - 1:
        is_bound = standing is not Standing.NEW or resume_from == "checkpoint"
        if is_bound and "REPLACE_SOURCE" not in given:
            return None
        if resume_from == "table":
            return None if table.rows else log.earliest
        return None if not resume_from and standing in (Standing.EMPTIED, Standing.REPLACED) else first
    if resume_from == "table" and table.rows and (not table.has_offsets or highest != table.highest()):
        return None
    if not resume_from and standing in (Standing.EMPTIED, Standing.REPLACED):
        return None
    if checkpoint is None:
        trusts_rows = resume_from != "checkpoint" and max(highest) >= 0
        if table.rows and not trusts_rows and "START_AT" not in given:
            return None
        return _past_loss(
            [highest[p] + 1 if trusts_rows and highest[p] >= 0 else first[p] for p in PARTITIONS], log, given
        )
    position, left_at = checkpoint.position, checkpoint.left_at if table.has_offsets else highest
    if resume_from == "table":
        start = []
        for p in PARTITIONS:
            agrees = highest[p] == left_at[p] and standing in (Standing.OWN, Standing.REPLACED)
            if highest[p] >= 0:
                start.append(max(highest[p] + 1, min(log.earliest[p], position[p])) if agrees else highest[p] + 1)
            else:
                start.append(position[p] if agrees else min(position[p], log.earliest[p]))
        return _past_loss(start, log, given)
    if not resume_from and standing is Standing.NEW:
        if any(first[p] > max(position[p], log.earliest[p]) for p in PARTITIONS):
            return None
        return _past_loss([min(first[p], position[p]) for p in PARTITIONS], log, given)
    disagrees = (highest[p] < left_at[p] or highest[p] > max(left_at[p], position[p] - 1) for p in PARTITIONS)
    return None if not resume_from and any(disagrees) else _past_loss(position, log, given)


def _past_loss(start: Offsets, log: Log, given: dict[str, str]) -> Offsets | None:
    kept = [start[p] if log.earliest[p] <= start[p] <= log.ends[p] else log.earliest[p] for p in PARTITIONS]
    return kept if kept == start or "AUTO_OFFSET_RESET" in given else None


def _place(text: str, log: Log) -> Offsets:
    if text in ("earliest", "latest"):
        return log.earliest if text == "earliest" else log.ends
    return [int(item.split(":")[1]) for item in text.split(",")]
