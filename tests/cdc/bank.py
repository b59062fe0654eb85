"""Random work for a bank in PostgreSQL. Every transaction keeps the total, and every child its parent."""

from random import Random

ACCOUNTS = 30
TOTAL = ACCOUNTS * 1000
TABLES = ("customer", "account", "transfer")


def _large_text(seed):
    return f"(SELECT string_agg(md5(n || '{seed}'), '') FROM generate_series(1, 150) AS n)"


SET_UP = f"""
    CREATE TABLE customer (id INTEGER PRIMARY KEY, name TEXT NOT NULL, contract TEXT);
    ALTER TABLE customer ALTER contract SET STORAGE EXTERNAL;
    CREATE TABLE account (
        id INTEGER PRIMARY KEY, customer INTEGER NOT NULL REFERENCES customer ON UPDATE CASCADE,
        balance NUMERIC(12, 2) NOT NULL
    );
    CREATE TABLE transfer (
        id SERIAL PRIMARY KEY, payer INTEGER REFERENCES account ON UPDATE CASCADE,
        payee INTEGER REFERENCES account ON UPDATE CASCADE, amount NUMERIC(12, 2), made TIMESTAMP DEFAULT now()
    );
    CREATE SEQUENCE new_id START 1000;
    INSERT INTO customer SELECT n, 'name ' || n, n || {_large_text(0)} FROM generate_series(1, 10) AS n;
    INSERT INTO account SELECT n, n % 10 + 1, 1000 FROM generate_series(1, {ACCOUNTS}) AS n;
"""


def _some(table, random):
    place = random.randrange(10 if table == "customer" else ACCOUNTS)
    return f"(SELECT id FROM {table} ORDER BY id OFFSET {place} LIMIT 1)"


def _statements(random):
    payer, payee, customer = _some("account", random), _some("account", random), _some("customer", random)
    amount = random.randint(1, 50_000) / 100
    transfer = (
        f"UPDATE account SET balance = balance - {amount} WHERE id = {payer}; "
        f"INSERT INTO transfer (payer, payee, amount) VALUES ({payer}, {payee}, {amount}); "
        f"UPDATE account SET balance = balance + {amount} WHERE id = {payee}"
    )
    weights = {
        transfer: 20,
        f"UPDATE account SET id = nextval('new_id') WHERE id = {payer}": 2,
        f"UPDATE customer SET id = nextval('new_id') WHERE id = {customer}": 2,
        f"UPDATE customer SET name = 'né {amount}' WHERE id = {customer}": 2,
        f"UPDATE customer SET contract = {_large_text(amount)} WHERE id = {customer}": 1,
        f"DELETE FROM transfer WHERE payer = {payer}": 2,
    }
    return random.choices(list(weights), list(weights.values()))[0]


def transactions(random: Random, count: int) -> str:
    def one():
        work = "; ".join(_statements(random) for _ in range(random.randint(1, 4)))
        return f"BEGIN; {work}; {'ROLLBACK' if random.random() < 0.05 else 'COMMIT'};\n"

    return "".join(one() for _ in range(count))
