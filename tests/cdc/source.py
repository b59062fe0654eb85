"""A model of a source database: random transactions, and the tables that each leaves."""

from copy import deepcopy
from dataclasses import dataclass
from decimal import Decimal
from random import Random

COLUMNS = {"PET": ("ID", "NAME", "PRICE", "BIO"), "VISIT": ("PET", "DAY", "PRICE", "BIO")}
KEYS = {"PET": ("ID",), "VISIT": ("PET", "DAY")}
CREATE_TABLES = """
    CREATE SCHEMA vet;
    CREATE TABLE vet.PET (ID INTEGER PRIMARY KEY, NAME VARCHAR, PRICE DECIMAL(10, 2), BIO VARCHAR);
    CREATE TABLE vet.VISIT (PET INTEGER, DAY INTEGER, PRICE DECIMAL(10, 2), BIO VARCHAR, PRIMARY KEY (PET, DAY))
"""


@dataclass(frozen=True)
class Abilities:
    """What a format can express."""

    key_changes: bool = True
    truncates: bool = False
    updates_to_null: bool = True


@dataclass
class Operation:
    table: str
    # I, U, D or T. The images are whole rows.
    code: str
    before: dict | None
    after: dict | None
    position: int = 0
    transaction: int = 0
    # From 1, within its transaction.
    number: int = 0
    is_last: bool = False

    @property
    def row(self):
        return self.after or self.before

    @property
    def changed(self):
        return [name for name in COLUMNS[self.table] if self.before[name] != self.after[name]]

    @property
    def moves(self):
        return self.code == "U" and self.key(self.before) != self.key(self.after)

    def key(self, row=None):
        return {name: (row or self.row)[name] for name in KEYS[self.table]}


class Source:
    def __init__(self, seed: int, abilities: Abilities, transactions: int = 60):
        self._random = Random(seed)
        self._abilities = abilities
        self._tables = {table: {} for table in COLUMNS}
        self.transactions = []
        # Before the first transaction, and after each.
        self.states = [self._state()]
        position = 1000
        for transaction in range(1, transactions + 1):
            operations = [self._operation() for _ in range(self._random.randint(1, 6))]
            for number, operation in enumerate(operations, 1):
                position += self._random.randint(1, 50)
                operation.position, operation.transaction, operation.number = position, transaction, number
            operations[-1].is_last = True
            self.transactions.append(operations)
            self.states.append(self._state())

    def _state(self):
        return {table: [deepcopy(rows[key]) for key in sorted(rows)] for table, rows in self._tables.items()}

    def _operation(self):
        random = self._random
        table = random.choice(list(COLUMNS))
        rows = self._tables[table]
        if self._abilities.truncates and random.random() < 0.015:
            rows.clear()
            return Operation(table, "T", None, None)
        key = self._key(table)
        data = [name for name in COLUMNS[table] if name not in KEYS[table]]
        before = rows.pop(key, None)
        if before and random.random() < 0.2:
            return Operation(table, "D", before, None)
        changed = random.sample(data, random.randint(1, len(data))) if before else data
        may_be_null = not before or self._abilities.updates_to_null
        if before and self._abilities.key_changes and random.random() < 0.4 and (other := self._key(table)) not in rows:
            key = other
        rows[key] = {
            **(before or {}),
            **dict(zip(KEYS[table], key, strict=True)),
            **{name: self._value(name, may_be_null) for name in changed},
        }
        return Operation(table, "U" if before else "I", before, rows[key])

    def _key(self, table):
        return tuple(self._random.randrange(-1, 15 if table == "PET" else 3) for _ in KEYS[table])

    def _value(self, column, may_be_null):
        random = self._random
        if may_be_null and random.random() < 0.2:
            return None
        if column == "PRICE":
            return Decimal(random.randint(-(10**9), 10**9)).scaleb(-2)
        return "".join(random.choices("abc <&\"',\\é🌍", k=random.randint(1, 8)))
