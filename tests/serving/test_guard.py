"""A reader reads tables and views, and nothing else."""

import psycopg
import pytest

from tests.harness.clients import Program, SqlError
from tests.harness.ports import LOOPBACK

# The files lie where jobs may use them, so that DuckDB's lockdown alone would let a reader in.
REFUSED = [
    "INSERT INTO orders (id) VALUES (-1)",
    "WITH x AS (INSERT INTO orders (id) VALUES (-1) RETURNING id) FROM x",
    "WITH x AS (DELETE FROM orders RETURNING id) SELECT 1",
    "WITH x AS (SELECT 1) DELETE FROM orders",
    "EXPLAIN ANALYZE DELETE FROM orders",
    "SELECT 1; DROP TABLE orders",
    "SELECT nextval('numbers')",
    "COPY orders TO 'files/out.csv'",
    "WITH x AS (COPY orders TO 'files/out.csv') SELECT 1",
    "SELECT (WITH x AS (COPY orders TO 'files/out.csv') SELECT 1)",
    "EXPORT DATABASE 'files/out'",
    "FROM 'files/secret.csv'",
    'FROM "files/secret".csv',
    'WITH "files/secret.csv" AS (FROM "files/secret.csv") FROM "files/secret.csv"',
    "DESCRIBE 'files/secret.csv'",
    "SUMMARIZE 'files/secret.csv'",
    "FROM orders JOIN 'files/secret.csv' ON true",
    "FROM orders ORDER BY (FROM 'files/secret.csv') LIMIT (SELECT count(*) FROM 'files/secret.csv')",
    "PIVOT 'files/secret.csv' ON word IN ('a raw secret') USING count(*)",
    "PIVOT orders ON item IN (FROM 'files/secret.csv') USING count(*)",
    "FROM unnest((SELECT list(word) FROM 'files/secret.csv'))",
    "FROM histogram('files/secret.csv', word)",
    "FROM read_csv('files/secret.csv')",
    "FROM system.main.read_csv('files/secret.csv')",
    "FROM pg_catalog.read_text('files/secret.csv')",
    "FROM read_duckdb('files/other.duckdb')",
    "FROM query('FROM _kafka.rejected')",
    "FROM query_table('_kafka.rejected')",
    "FROM read_blob('shop.duckdb')",
    "FROM read_blob('shop.duckdb.wal')",
    "FROM glob('shop.duckdb.tmp/*')",
    "SELECT json_serialize_plan($$FROM 'files/secret.csv'$$)",
    "FROM any_table('_kafka.rejected')",
    "FROM _kafka.rejected",
    'FROM shop."_KAFKA".rejected',
    "FROM rejected",
    "FROM kafka_import(BOOTSTRAP_SERVERS = '{closed}', TOPIC_NAME = 't')",
    "FROM kafka_metadata(BOOTSTRAP_SERVERS = '{closed}', TOPIC_NAME = 't')",
    "FROM kafka_connections()",
    "PRAGMA kafka_reset('orders')",
    "SELECT kafka_step('begin', NULL, '')",
    "SELECT kafka_export_step('begin', 'run', '')",
    "COPY orders TO 't' (FORMAT kafka, BOOTSTRAP_SERVERS '{closed}')",
    "COPY orders TO '/dev/null/kafka' (FORMAT kafka, BOOTSTRAP_SERVERS '{closed}')",
    "PRAGMA kafka_sql($$EXPORT orders INTO SCRIPT KAFKA_PRODUCER WITH BOOTSTRAP_SERVERS='{closed}' TOPIC_NAME='t'$$)",
    "SELECT ('error').KAFKA_EXTERNAL(NULL, '')",
    "FROM enable_logging()",
    "CALL enable_profiling()",
    "FROM checkpoint()",
    "FORCE CHECKPOINT",
    "FROM duckdb_secrets()",
    "DROP SECRET IF EXISTS s",
    "ATTACH ':memory:' AS mine",
    "DETACH shop",
    "USE system",
    "LOAD json",
    "CREATE TEMP TABLE mine AS SELECT 1",
    "PREPARE p AS SELECT 1",
    "SET threads = 1",
    "SET kafka_import_job = 'a:b'",
    "SET operator_memory_limit = '1TB'",
    "SET VARIABLE v = 1",
    "SHOW allowed_directories",
    "SELECT current_setting('allowed_directories')",
    "SELECT system.main.current_setting('allowed_directories')",
    """SELECT "current_setting"('allowed_directories')""",
    "FROM duckdb_settings()",
    "FROM duckdb_databases",
    "WITH duckdb_databases AS (FROM duckdb_databases) FROM duckdb_databases",
    "FROM shop.duckdb_databases",
    "FROM main.pragma_database_list",
    'FROM system."pg_catalog".pg_proc',
    "FROM (SHOW DATABASES)",
]

ALLOWED_TABLE_FUNCTIONS = (
    "generate_series icu_calendar_names json_each json_tree pg_timezone_names range repeat repeat_row unnest"
)
# Each reads a file, reaches a broker, runs a text as SQL, changes something or shows the server's insides.
REFUSED_TABLE_FUNCTIONS = """
arrow_scan arrow_scan_dumb check_peg_parser checkpoint create_external_resource deregister_external_resource
destroy_external_resource disable_logging disable_profiling duckdb_approx_database_count duckdb_available_metrics
duckdb_columns duckdb_connection_count duckdb_constraints duckdb_coordinate_systems duckdb_databases
duckdb_dependencies duckdb_dialects duckdb_eviction_queues duckdb_extension_repositories duckdb_extensions
duckdb_external_file_cache duckdb_external_resource_types duckdb_external_resources duckdb_functions
duckdb_grammar_extensions duckdb_indexes duckdb_keywords duckdb_log_contexts duckdb_logs duckdb_logs_parsed
duckdb_memory duckdb_optimizers duckdb_prepared_statements duckdb_profiling_settings duckdb_schemas
duckdb_secret_type_parameters duckdb_secret_types duckdb_secrets duckdb_sequences duckdb_settings duckdb_table_sample
duckdb_tables duckdb_temporary_files duckdb_triggers duckdb_types duckdb_variables duckdb_views enable_logging
enable_profiling force_checkpoint glob histogram histogram_values json_execute_serialized_sql kafka_change_rows
kafka_check kafka_connections kafka_import kafka_inspect kafka_metadata kafka_run_rows kafka_topics
parquet_bloom_probe parquet_file_metadata parquet_full_metadata parquet_kv_metadata parquet_metadata parquet_scan
parquet_schema pragma_collations pragma_database_size pragma_metadata_info pragma_platform pragma_show
pragma_storage_info pragma_table_info pragma_user_agent pragma_version query query_table read_blob read_csv
read_csv_auto read_duckdb read_json read_json_auto read_json_objects read_json_objects_auto read_ndjson
read_ndjson_auto read_ndjson_objects read_parquet read_single_csv_file read_single_json_file read_single_parquet_file
read_text register_external_resource register_external_resource_type seq_scan sniff_csv sql_auto_complete
sql_tokenize summary test_all_types test_vector_types truncate_duckdb_logs which_secret
"""
# Functions whose names or kinds suggest that they might do more than compute.
REFUSED_FUNCTIONS = """
current_connection_id current_query current_query_id current_setting current_transaction_id currval get_block_size
getvariable index_key json_serialize_plan kafka_export_step kafka_external kafka_step nextval setseed setval stats
txid_current vector_type write_log
"""


@pytest.fixture(scope="module")
def guarded(shop):
    (shop.folder / "files" / "secret.csv").write_text("word\na raw secret\n")
    Program(shop.folder / "files" / "other.duckdb").run("CREATE TABLE t AS SELECT 'a raw secret'")
    shop.program.run("CREATE SEQUENCE numbers; CREATE MACRO any_table(name) AS TABLE FROM query_table(name)")
    return shop


def refusal(reader, sql, **how):
    with pytest.raises(psycopg.Error) as raised:
        reader.execute(sql, **how)
    return raised.value


@pytest.mark.parametrize("sql", REFUSED)
def test_it_is_refused_in_both_protocols_and_nothing_changes(guarded, world, sql):
    sql = sql.replace("{closed}", world.closed_port)
    with guarded.reader() as reader:
        # A reader's own COMMIT and READ WRITE must not end the read-only transaction.
        reader.execute("COMMIT; BEGIN READ WRITE; COMMIT; SET search_path = _kafka, system")
        refusals = [refusal(reader, sql), refusal(reader, sql, binary=True)]
        assert reader.execute("SELECT count(*) FROM orders").fetchall() == [(100,)]

    assert refusals[0].sqlstate in ("25006", "42501", "42P01", "42704", "42601", "22000"), refusals
    assert "raw secret" not in str(refusals)
    assert sorted(file.name for file in (guarded.folder / "files").iterdir()) == ["other.duckdb", "secret.csv"]


def test_a_file_beside_the_database_is_no_table(server):
    server.jobs_file.write_text('folders = ["."]\n')
    for name in ("secret", "secret.csv"):
        (server.folder / name).write_text("word\na raw secret\n")
    with server.running(), server.reader() as reader:
        assert server.program.run("FROM secret.csv") == [{"word": "a raw secret"}]
        assert [refusal(reader, f"FROM {name}").sqlstate for name in ("secret", "secret.csv")] == ["42P01"] * 2


def test_every_table_function_has_been_judged(guarded):
    sql = """SELECT DISTINCT function_name AS name FROM duckdb_functions()
        WHERE database_name = 'system' AND function_type LIKE 'table%';"""
    names = {row["name"] for row in guarded.program.run(sql)}
    with guarded.reader() as reader:
        refused = {name for name in names if "a reader may use only" in str(outcome(reader, f'FROM "{name}"()'))}

    assert names - refused == set(ALLOWED_TABLE_FUNCTIONS.split())
    assert refused == set(REFUSED_TABLE_FUNCTIONS.split())


def test_every_function_that_may_pry_has_been_judged(guarded):
    sql = """SELECT DISTINCT function_name AS name FROM duckdb_functions()
        WHERE database_name = 'system' AND function_type IN ('scalar', 'macro') AND (
            has_side_effects OR stability <> 'CONSISTENT' OR macro_definition LIKE '%pragma_%'
            OR regexp_matches(function_name, 'getenv|setting|secret|plan|index_key|kafka'))"""
    names = {row["name"] for row in guarded.program.run(sql)}
    with guarded.reader() as reader:
        refused = {name for name in names if "a reader may use only" in str(outcome(reader, f"SELECT ('').{name}()"))}
        refused |= {name for name in names if "a reader has no setting" in str(outcome(reader, f"SELECT {name}('')"))}

    assert refused == set(REFUSED_FUNCTIONS.split())


def outcome(reader, sql):
    try:
        return reader.execute(sql).fetchall()
    except psycopg.Error as error:
        return error


@pytest.mark.parametrize(
    ("definition", "state"),
    [
        ("SELECT nextval('numbers')", "25006"),
        ("FROM read_text('{outside}')", "42501"),
        ("FROM kafka_connections()", "22000"),
    ],
    ids=["the transaction is read-only", "DuckDB is locked down", "the extension is off"],
)
def test_the_other_layers_hold_where_an_owners_view_leads_past_the_allow_list(server, definition, state):
    outside = server.folder / "outside.txt"
    outside.write_text("a raw secret")
    server.program.run(f"CREATE SEQUENCE numbers; CREATE VIEW v AS {definition.format(outside=outside)}")
    with server.running(), server.reader() as reader:
        assert refusal(reader, "FROM v").sqlstate == state


def test_the_catalog_shows_neither_bookkeeping_nor_itself(guarded):
    assert guarded.query("SELECT DISTINCT table_schema FROM information_schema.columns ORDER BY 1") == [
        ("main",),
        ("stock",),
    ]
    assert guarded.query("SELECT relname FROM pg_class WHERE relkind <> 'i' ORDER BY 1") == [
        ("Shelf 1",),
        ("dear",),
        ("orders",),
    ]


def test_tables_are_found_under_every_name_that_duckdb_knows(guarded):
    names = ["orders", "main.orders", "shop.orders", '"Shop".MAIN."Orders"', "(WITH x AS (FROM orders) FROM x)"]
    assert [guarded.query(f"SELECT count(*) FROM {name}") for name in names] == [[(100,)]] * len(names)


def test_a_stock_duckdb_that_is_locked_down_takes_no_key(world):
    duckdb = world.stock_duckdb
    duckdb.run("SET enable_external_access = false")
    with pytest.raises(SqlError, match="is for kafka-import serve"):
        duckdb.run("SET kafka_import_job = 'guess:job'")
    with pytest.raises(SqlError, match="enable_external_access is false"):
        duckdb.run("FROM kafka_connections()")


def test_it_listens_on_loopback(guarded):
    assert f"postgresql://{LOOPBACK}:" in guarded.log
