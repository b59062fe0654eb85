"""Plays one user at random: each step is done to a real database and topic, and to the model."""

import copy
import itertools
import random
import re
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from hashlib import md5

from tests.harness.clients import Row as Result
from tests.harness.clients import SqlError, StockDuckDB, parse_rows
from tests.harness.producer import Record, produce
from tests.harness.sql import arguments, import_into, literal
from tests.harness.world import World
from tests.resuming.model import PARTITIONS, Database, Log, Offsets, Pipeline, Row, Table, Verdict, arrives_expired

ROW_GROUP = 122_880
_MARKING_CLIENTS = ("program", "backfill", "two pragmas")
_CLIENTS = (["program", "backfill"], ["two pragmas"], ["one pragma"], [*_MARKING_CLIENTS, "one pragma"])
_REMEDY = re.compile(r"(RESUME_FROM|AUTO_OFFSET_RESET|REPLACE_SOURCE) = '([^']+)'|(kafka_reset)\(|Give (START_AT)")
_APPLY = "PRAGMA kafka_apply(RUN = getvariable('kafka_run'))"
_VALUES = "SELECT count(n) AS rows, md5(coalesce(string_agg(n || 'x' || {}, ',' ORDER BY n), '')) AS digest FROM {}"
_PIPELINES = [
    *(Pipeline(route, expires=False) for route in ("direct", "direct", "staging", "CREATE_TABLE", "filter", "merge")),
    *(Pipeline(route, expires=True) for route in ("direct", "filter", "CREATE_TABLE")),
]
_STATEMENTS = {
    "filter": "INSERT INTO {table} FROM ({records}) WHERE n % 3 <> 0",
    "merge": "MERGE INTO {table} AS total USING (SELECT n - n % 4 AS n, count(*) AS times FROM ({records}) GROUP BY 1) "
    "AS new USING (n) WHEN MATCHED THEN UPDATE SET times = total.times + new.times "
    "WHEN NOT MATCHED THEN INSERT BY NAME",
}
_TIMES = {True: b"2000-01-01 00:00:00", False: b"2100-01-01 00:00:00"}


class User:
    def __init__(self, world: World, seed: int, seen: Counter[str]) -> None:
        self.transcript: list[str] = []
        self._world, self._seen = world, seen
        self._chance = chance = random.Random(seed)
        self._clients = _CLIENTS[seed % len(_CLIENTS)]
        self._pipeline = _PIPELINES[seed % len(_PIPELINES)]
        self._route = self._pipeline.route
        # A statement's target may have offset columns, and they have no say.
        self._has_offset_columns = chance.random() < 0.5
        self._has_offsets = self._has_offset_columns and not self._pipeline.is_statement
        self._standing = chance.choice([{}, {}, {"START_AT": "earliest"}, {"START_AT": "latest"}])
        self._large_batches = chance.choice([1, 2]) if seed % 5 == 0 else 0
        self._model, self._logs = Database(), [Log()]
        self._produced, self._editions = 0, itertools.count(1)
        self._backup: Database | None = None
        self._connection: StockDuckDB | None = None
        world.new_topic(len(PARTITIONS))
        self.produce()

    def step(self) -> None:
        """One that does not apply just now, and so returns False, is drawn again."""
        while (act := self._chance.choices(list(_WEIGHTS), list(_WEIGHTS.values()))[0])(self) is False:
            pass
        self._seen[act.__name__] += 1

    def reopen(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def produce(self) -> None:
        is_large = self._large_batches > 0 and self._chance.random() < 0.6
        self._large_batches -= is_large
        count = ROW_GROUP + self._chance.choice([-1, 0, 1, 9000]) if is_large else self._chance.randint(1, 9)
        numbers = range(self._produced, self._produced + count)
        self._produced += count
        self._write([(n, self._chance.choice(PARTITIONS)) for n in numbers])

    def expire(self) -> bool:
        log, p = self._logs[-1], self._chance.choice(PARTITIONS)
        if log.earliest[p] + 1 >= log.ends[p]:
            return False
        log.earliest[p] = self._chance.randrange(log.earliest[p] + 1, log.ends[p])
        self.transcript.append(f"-- expire partition {p} before {log.earliest[p]}")
        self._world.topic.expire(p, log.earliest[p])
        return True

    def change_cluster(self) -> bool:
        if len(self._logs) > 1:
            return False
        [old] = self._logs
        self.transcript.append("-- a mirror takes over")
        self._world.move_to_spare_cluster().grow(len(PARTITIONS))
        self._logs.append(Log())
        self._write([(n, p) for p in PARTITIONS for n in old.records[p][old.earliest[p] :]])
        return True

    def run_import(self) -> None:
        self._import("t")

    def backfill_beside(self) -> None:
        self._import("t_new")

    def roll_back(self) -> None:
        before = self._client().contents()
        verdict = self._verdict("t", self._standing)
        try:
            self._run(
                "t", self._standing, self._chance.choice(self._clients).replace("backfill", "program"), "ROLLBACK"
            )
        except SqlError:
            assert verdict.may_stop
        assert self._client().contents() == before

    def delete_oldest(self) -> bool:
        return self._delete("<")

    def delete_newest(self) -> bool:
        return self._delete(">=")

    def truncate(self) -> bool:
        return self._change("TRUNCATE t", lambda _: [])

    def update(self) -> bool:
        return self._change(f"UPDATE t SET note = '{self._chance.random()}'", lambda rows: rows)

    def let_time_pass(self) -> bool:
        edge, side = self._chance.randrange(self._produced), self._chance.choice(["<", ">="])
        return self._pipeline.expires and self._change(
            f"UPDATE t SET ts = '{_TIMES[True].decode()}' WHERE n {side} {edge}",
            lambda rows: [row._replace(is_expired=True) if (row.n < edge) == (side == "<") else row for row in rows],
        )

    def alter(self) -> bool:
        retype = f"ALTER TABLE t ALTER n TYPE {self._chance.choice(['BIGINT', 'INTEGER', 'HUGEINT'])}"
        return self._change(self._chance.choice([retype, "COMMENT ON TABLE t IS 'Events'"]), lambda rows: rows)

    def remake_offset_column(self) -> bool:
        sql = "ALTER TABLE t DROP kafka_offset; ALTER TABLE t ADD kafka_offset BIGINT"
        return self._t_has_offsets() and self._change(sql, lambda rows: [row._replace(offset=None) for row in rows])

    def insert_ahead(self) -> bool:
        row = Row(-1, 0, self._logs[-1].ends[0] + self._chance.randint(-2, 1))
        sql = f"INSERT INTO t (n, kafka_partition, kafka_offset) VALUES {row[:3]}"
        return self._t_has_offsets() and self._logs[-1].ends[0] > 1 and self._change(sql, lambda rows: [*rows, row])

    def rename(self) -> bool:
        source, target = self._chance.sample(["t", "t_new"], 2)
        if source not in self._model.tables:
            return False
        self._sql(f"DROP TABLE IF EXISTS {target}; ALTER TABLE {source} RENAME TO {target}")
        self._model.tables[target] = self._model.tables.pop(source)
        return True

    def swap(self) -> bool:
        tables = self._model.tables
        if not {"t", "t_new"} <= tables.keys():
            return False
        self._sql("ALTER TABLE t RENAME TO spare; ALTER TABLE t_new RENAME TO t; ALTER TABLE spare RENAME TO t_new")
        tables["t"], tables["t_new"] = tables["t_new"], tables["t"]
        return True

    def drop(self) -> bool:
        self._sql("DROP TABLE IF EXISTS t")
        return self._model.tables.pop("t", None) is not None

    def replace_by_copy(self) -> bool:
        return self._copy("t", "t")

    def copy_table(self) -> bool:
        return self._copy("t", "backup")

    def restore_table(self) -> bool:
        return self._copy("backup", "t")

    def copy_file(self) -> None:
        self._sql("CHECKPOINT")
        self.reopen()
        shutil.copy(self._world.database, self._world.folder / "backup")
        self._backup = self._snapshot(self._model)
        self.transcript.append("-- copy the file")

    def restore_file(self) -> bool:
        if self._backup is None:
            return False
        self.reopen()
        shutil.copy(self._world.folder / "backup", self._world.database)
        self._model = self._snapshot(self._backup)
        self.transcript.append("-- restore the file")
        return True

    def export_and_import(self) -> None:
        folder = self._world.folder / f"export-{len(self.transcript)}"
        self._sql(f"EXPORT DATABASE {literal(folder)}")
        self.reopen()
        self._world.database.unlink()
        self._sql(f"BEGIN; IMPORT DATABASE {literal(folder)}; COMMIT")
        shutil.rmtree(folder)
        for checkpoint in self._model.checkpoints:
            checkpoint.is_marked = False

    def _import(self, name: str) -> None:
        """Follows the hints until it succeeds."""
        client, given = self._chance.choice(self._clients), dict(self._standing)
        if name not in self._model.tables and self._route != "CREATE_TABLE" and self._chance.random() < 0.5:
            self._sql(self._creation(name))
            self._model.tables[name] = Table(self._has_offsets)
        verdict = self._verdict(name, given)
        for _ in range(8):
            before = self._client().contents()
            try:
                values = self._run(name, given, client)
            except SqlError as error:
                self.transcript.append(f"-- {error}")
                assert verdict.may_stop, "it stopped where the rules let it go on"
                assert self._client().contents() == before, "a refusal changed the database"
                verdict = self._follow(str(error), name, given)
                continue
            assert verdict.start is not None, "it went on where the rules stop it"
            self._make_if_missing(self._model, name)
            marks = client in _MARKING_CLIENTS
            self._model.commit(name, self._logs, verdict.start, self._produced, marks, self._pipeline)
            numbers = sorted((row.n, row.times) for row in self._model.tables[name].rows)
            digest = md5(",".join(f"{n}x{times}" for n, times in numbers).encode(), usedforsecurity=False).hexdigest()
            assert values == {"rows": len(numbers), "digest": digest}, f"the model started at {verdict.start}"
            self._seen["imports past a row group" if len(numbers) >= ROW_GROUP else "smaller imports"] += 1
            return
        raise AssertionError("the hints lead nowhere")

    def _verdict(self, name: str, given: dict[str, str]) -> Verdict:
        trial = Database(dict(self._model.tables), self._model.checkpoints)
        self._make_if_missing(trial, name)
        return trial.verdict(name, self._logs, given, self._pipeline)

    def _make_if_missing(self, model: Database, name: str) -> None:
        """As the script does before its import."""
        if self._route != "CREATE_TABLE":
            model.tables.setdefault(name, Table(self._has_offsets))

    def _follow(self, error: str, name: str, given: dict[str, str]) -> Verdict:
        hint = error.partition("Hint: ")[2]
        if "Leave RESUME_FROM out" in hint:
            del given["RESUME_FROM"]
            return self._verdict(name, given)
        remedies = [(key or reset or start, value) for key, value, reset, start in _REMEDY.findall(hint)]
        assert re.search("repeat|skip", hint), "the hint does not say what it repeats or skips"
        # A reset takes a table that is there, and a user empties a table only as a last resort.
        remedies = [each for each in remedies if each[0] != "kafka_reset" or name in self._model.tables]
        remedies = [each for each in remedies if each != ("RESUME_FROM", "table") or "empty it" not in hint]
        remedy, value = self._chance.choice(remedies)
        self._seen[f"followed {remedy}"] += 1
        start = self._likely_start(name)
        place = ",".join(f"{p}:{start[p]}" for p in PARTITIONS)
        if remedy == "kafka_reset":
            self._sql(f"PRAGMA kafka_reset({arguments({**self._source(), 'TABLE_NAME': name, 'START_AT': place})})")
            given.pop("RESUME_FROM", None)
            return Verdict(start, may_stop=False)
        given.update({"START_AT": place} if remedy in ("START_AT", "REPLACE_SOURCE") else {})
        given.update({remedy: value} if value else {})
        return self._verdict(name, given)

    def _likely_start(self, name: str) -> Offsets:
        """After the table's last records, as far as the log still has them."""
        log, rows = self._logs[-1], self._model.tables[name].rows if name in self._model.tables else []
        last = max((row.n for row in rows), default=-1)
        return [max(log.earliest[p], sum(n <= last for n in log.records[p])) for p in PARTITIONS]

    def _run(self, name: str, given: dict[str, str], client: str, ending: str = "COMMIT") -> Result:
        """The table's values, as the process that imported them reads them."""
        properties = {**self._source(), **given}
        before, after = [], []
        if self._route == "CREATE_TABLE":
            properties["CREATE_TABLE"] = "true"
        elif name not in self._model.tables:
            before.append(self._creation(name))
        if self._route == "staging":
            properties["TABLE_NAME"] = name
            before.append(f"CREATE TABLE s AS FROM {name} LIMIT 0")
            after += [f"INSERT INTO {name} FROM s", "DROP TABLE s"]
        if self._pipeline.expires:
            properties.update(RETENTION="7 days", RETENTION_COLUMN="ts")
        statement = import_into("s" if self._route == "staging" else name, properties)
        if self._pipeline.is_statement:
            columns = "(n BIGINT, note VARCHAR)" if self._route == "merge" else f"(LIKE {name})"
            statement = _STATEMENTS[self._route].format(table=name, records=import_into(columns, properties))
        middle = {
            "one pragma": f"PRAGMA kafka_sql({literal(statement)})",
            "two pragmas": f"PRAGMA kafka_prepare({literal(statement)}); {_APPLY}",
        }.get(client, statement)
        is_bare = not before and ending == "COMMIT" and self._chance.random() < 0.5
        steps = [middle] if is_bare else ["BEGIN", *before, middle, *after, ending]
        values = _VALUES.format("times" if self._route == "merge" else 1, name)
        script = "; ".join([*steps, values if ending == "COMMIT" else "SELECT 1"])
        if client.endswith(("pragma", "pragmas")):
            return self._sql(script, rolls_back=not is_bare)[-1]
        self.reopen()
        share = max(5, self._produced // 2)
        options = ["--until-caught-up", f"--commit-every={share}"] if client == "backfill" else []
        self.transcript.append(f"{script} -- {client} {options}")
        done = self._world.program.invoke("run", self._world.database, "-c", script, "--format=json", *options)
        if done.returncode != 0:
            raise SqlError(done.stderr, done.returncode)
        return parse_rows(done.stdout)[-1]

    def _creation(self, name: str) -> str:
        offsets = ", 0 AS kafka_partition, 0::BIGINT AS kafka_offset" if self._has_offset_columns else ""
        third = "0::BIGINT AS times" if self._route == "merge" else "NULL::TIMESTAMP AS ts"
        columns = f"range AS n, '' AS note, {third}{offsets}"
        return f"CREATE TABLE IF NOT EXISTS {name} AS SELECT {columns} FROM range(1) LIMIT 0"

    def _source(self) -> dict[str, str]:
        topic = self._world.topic
        return {"BOOTSTRAP_SERVERS": topic.broker.address, "TOPIC_NAME": topic.name, "RECORD_VALUE_FORMAT": "json"}

    def _client(self) -> StockDuckDB:
        self._connection = self._connection or StockDuckDB(self._world.database)
        return self._connection

    def _sql(self, sql: str, rolls_back: bool = False) -> list[Result]:
        self.transcript.append(sql)
        try:
            return self._client().run(sql)
        except SqlError:
            if rolls_back:
                self._client().run("ROLLBACK")
            raise

    def _write(self, records: list[tuple[int, int]]) -> None:
        value = b'{"n": %d, "note": "-", "ts": "%s"}'
        produce(self._world.topic, [Record(value % (n, _TIMES[arrives_expired(n)]), partition=p) for n, p in records])
        for n, p in records:
            self._logs[-1].records[p].append(n)
        self.transcript.append(f"-- produce up to {self._logs[-1].ends}")

    def _t_has_offsets(self) -> bool:
        return "t" in self._model.tables and self._model.tables["t"].has_offsets

    def _change(self, sql: str, change: Callable[[list[Row]], list[Row]]) -> bool:
        if table := self._model.tables.get("t"):
            self._sql(sql)
            table.rows, table.edition = change(table.rows), next(self._editions)
        return table is not None

    def _delete(self, comparison: str) -> bool:
        if not (rows := self._model.tables.get("t", Table(False)).rows):
            return False
        edge = self._chance.choice(rows).n
        kept = [row for row in rows if (row.n < edge) != (comparison == "<")]
        return self._change(f"DELETE FROM t WHERE n {comparison} {edge}", lambda _: kept)

    def _copy(self, source: str, target: str) -> bool:
        if table := self._model.tables.get(source):
            self._sql(f"CREATE OR REPLACE TABLE {target} AS FROM {source}")
            self._model.tables[target] = replace(table)
        return table is not None

    @staticmethod
    def _snapshot(model: Database) -> Database:
        """Lists of rows are replaced and never changed, so they can be shared."""
        tables = [*model.tables.values(), *(checkpoint.table for checkpoint in model.checkpoints)]
        return copy.deepcopy(model, {id(table.rows): table.rows for table in tables})


_WEIGHTS: dict[Callable[[User], bool | None], int] = {
    User.run_import: 30,
    User.produce: 22,
    User.backfill_beside: 5,
    User.reopen: 3,
    User.roll_back: 2,
    User.expire: 3,
    User.change_cluster: 1,
    User.delete_oldest: 3,
    User.delete_newest: 2,
    User.truncate: 2,
    User.update: 2,
    User.let_time_pass: 4,
    User.alter: 2,
    User.remake_offset_column: 1,
    User.insert_ahead: 2,
    User.rename: 4,
    User.swap: 3,
    User.drop: 2,
    User.replace_by_copy: 2,
    User.copy_table: 3,
    User.restore_table: 3,
    User.copy_file: 1,
    User.restore_file: 1,
    User.export_and_import: 1,
}
