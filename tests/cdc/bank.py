"""Random work for a bank in PostgreSQL. Every transaction keeps the total, and every child its parent."""

from random import Random

ACCOUNTS = 30
TOTAL = ACCOUNTS * 1000
SEATS = 12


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
    CREATE TABLE seat (id INTEGER PRIMARY KEY, holder INTEGER);
    CREATE TABLE signal (id VARCHAR(99) PRIMARY KEY, type VARCHAR(32), data VARCHAR(2048));
    INSERT INTO seat VALUES (0, 0);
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


def transactions(random: Random, count: int = 8) -> str:
    def one():
        work = "; ".join(_statements(random) for _ in range(random.randint(1, 4)))
        return f"BEGIN ISOLATION LEVEL REPEATABLE READ; {work}; {'ROLLBACK' if random.random() < 0.05 else 'COMMIT'};\n"

    return "".join(one() for _ in range(count))


def seats(random: Random) -> str:
    """An insert that waits for a delete is logged before it, and committed after it."""

    def one():
        seat = random.randrange(SEATS)
        leave = (
            f"UPDATE seat SET holder = 0 WHERE id = {seat}; SELECT pg_sleep(0.03); DELETE FROM seat WHERE id = {seat}"
        )
        sit = f"INSERT INTO seat VALUES ({seat}, {random.randrange(10**6)}) ON CONFLICT DO NOTHING"
        return f"BEGIN; {random.choice([leave, sit, sit])}; COMMIT;\n"

    return "".join(one() for _ in range(20))


def waited_inserts(first_client: bool) -> str:
    """Two clients go through the seats in step, so that nearly every insert waits for its seat's delete."""
    leave = "UPDATE seat SET holder = 0 WHERE id = {0}; SELECT pg_sleep(0.1); DELETE FROM seat WHERE id = {0}"
    sit = "SELECT pg_sleep(0.03); INSERT INTO seat VALUES ({0}, 1);"
    return "\n".join(
        (f"BEGIN; {leave}; COMMIT;" if first_client else sit).format(seat) for seat in range(100, 100 + SEATS)
    )
