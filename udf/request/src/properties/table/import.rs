//! The properties that say what to read, and where it goes.

use super::{Effect, Group, choice, count, flag, text};

pub(super) const GROUPS: &[Group] = &[
    Group {
        title: "Source and target",
        effect: Effect::Works,
        properties: &[
            text("BOOTSTRAP_SERVERS", "Required. Brokers to start from, as `host:port`, separated by commas."),
            text(
                "TOPIC_NAME",
                "The topic to read, or several separated by commas; for `EXPORT`, the one to write. This or `TOPIC_PATTERN` is required.",
            ),
            text("TOPIC_PATTERN", "A regular expression that matches the whole names of the topics to read."),
            text(
                "SOURCE_TOPIC_PREFIX",
                "What stands before the table's name in a topic's name: for `IMPORT INTO SCHEMA` without `CDC_FORMAT`, \
                 and for Dbvisit, IBM or upsert topics.",
            ),
            text("PARTITIONS", "The partitions to read, as in `0,2,5-7`. By default all."),
            text(
                "TABLE_NAME",
                "The table whose rows and checkpoint say where to resume. By default the `INTO` table; required in \
                 pragmas.",
            ),
            flag("CREATE_TABLE", "Makes the table and its schema if they are missing. The table then follows its topic."),
            text("SCHEMA_REGISTRY_URL", "A Confluent-compatible registry. Several URLs are tried in turn."),
            flag(
                "COMMIT_GROUP_OFFSETS",
                "Makes the program copy positions to `GROUP_ID` after COMMIT. They are never read back.",
            ),
            text("GROUP_ID", "The group for `COMMIT_GROUP_OFFSETS`. No group is ever joined.")
                .or("EXASOL_KAFKA_UDFS_CONSUMERS"),
            flag("DRY_RUN", "Returns the import's SQL instead of running it."),
        ],
    },
    Group {
        title: "Where to start and stop",
        effect: Effect::Works,
        properties: &[
            text(
                "START_AT",
                "Where a first import, or the one after `kafka_reset`, starts: `earliest`, `latest`, offsets such as \
                 `0:42,1:17`, a timestamp, or an interval back from now such as `2 hours`. In a mirror of the old \
                 source, `checkpoint` is the place after the last imported record.",
            )
            .or("earliest"),
            count("LAST_RECORDS", 0, "Starts a first import this many records before the end of each partition."),
            text("END_AT", "The first place not to read, written like `START_AT`.").or("latest"),
            choice(
                "RESUME_FROM",
                &["auto", "table", "checkpoint"],
                "Where a table and its checkpoint disagree: `table` resumes after the table's highest offsets, or fills \
                 an emptied table again; `checkpoint` resumes at the checkpoint, or for `EXPORT` at its cursor.",
            )
            .or("auto"),
            text(
                "ADD_SOURCE",
                "Lets a source in beside those read before. The value is the new cluster's id or, in the same \
                 cluster, the topic's name.",
            ),
            text("REPLACE_SOURCE", "Like `ADD_SOURCE`, for a source that takes the old one's place. It needs `START_AT`."),
            choice(
                "AUTO_OFFSET_RESET",
                &["none", "earliest", "latest"],
                "Where to go on when records were lost before they were read. `none` stops with an error.",
            )
            .or("none"),
            count(
                "MAX_RECORDS_PER_RUN",
                1,
                "The most records that one import takes from each partition. `kafka_import` has no default.",
            )
            .also("MAX_RECORD_PER_RUN")
            .or("1000000"),
            flag("CONSUME_ALL_OFFSETS", "Lifts `MAX_RECORDS_PER_RUN`."),
            text("STORED_OFFSETS", "For `kafka_metadata`: the highest offsets already stored, such as `0:41,1:16`."),
            count(
                "STALL_TIMEOUT_MS",
                1,
                "How long to wait without progress before failing. By default 30000, or `POLL_TIMEOUT_MS` if that is \
                 longer.",
            ),
            count("POLL_TIMEOUT_MS", 0, "Only lengthens the default of `STALL_TIMEOUT_MS`.").or("30000"),
        ],
    },
    Group {
        title: "Columns",
        effect: Effect::Works,
        properties: &[
            text(
                "RECORD_FIELDS",
                "The parts of a record to import, separated by commas. By default the value's fields, or the whole \
                 value where it has none or is JSON bound for one text column.",
            ),
            flag("AS_JSON_DOC", "Makes `value` the default of `RECORD_FIELDS`."),
            choice("MATCH_COLUMNS", &["auto", "name", "position"], "How fields are matched with columns.").or("auto"),
            choice(
                "ON_NEW_FIELD",
                &["warn", "fail", "add"],
                "What a new field without a column leads to. By default `add` with `CREATE_TABLE`, for a table that a \
                 change stream has made, and for an Iceberg table without `COLUMNS`.",
            )
            .or("warn"),
            flag(
                "WIDEN_COLUMNS",
                "Gives a column a wider type when a value needs one. By default `true` with `CREATE_TABLE`, for a \
                 table that a change stream has made, and for an Iceberg table without `COLUMNS`.",
            ),
            text("RESCUE_COLUMN", "A JSON column that takes the fields which have no column."),
            text("UNNEST", "Makes a row of each line of a value (`lines`), or of each item of a list (`value.events`)."),
            text("COLUMNS", "The columns where there is no table: for `kafka_import`, Spark and `kafka-import export`, as in `'id BIGINT, name VARCHAR'`."),
        ],
    },
    Group {
        title: "Retention",
        effect: Effect::Works,
        properties: &[
            text("RETENTION", "How long rows are kept, as in `7 days`. Each import deletes the older ones."),
            text("RETENTION_COLUMN", "The table's date or timestamp column that says how old a row is."),
        ],
    },
    Group {
        title: "Bad records",
        effect: Effect::Works,
        properties: &[
            text(
                "REJECT_LIMIT",
                "How many bad records one import may set aside: a count, a percentage such as `0.5%` of what this and \
                 recent imports read, or `unlimited`.",
            )
            .or("0"),
            text(
                "SKIP_OFFSETS",
                "Records to set aside unread, as in `0:42,1:17-20`. They do not count against the limit.",
            ),
        ],
    },
    CHANGE_STREAMS,
];

pub(super) const CHANGE_STREAMS: Group = Group {
    title: "Change streams",
    effect: Effect::Works,
    properties: &[
        choice(
            "CDC_FORMAT",
            &["baidu_dts", "canal", "dbvisit", "debezium", "goldengate", "ibm_cdc", "maxwell", "upsert"],
            "Reads the records as changes to tables, written by this product. `EXPORT` writes a history as `debezium`.",
        ),
        choice("CDC_MODE", &["replica", "history"], "Keep the current rows, or each change once.").or("replica"),
        choice("CONSISTENCY", &["row", "transaction"], "Whether only whole source transactions become visible.")
            .or("row"),
        text(
            "KEY_COLUMNS",
            "The columns that identify a row, as in `id` or `orders: id; lines: order_id, n`. By default the primary \
             key, then the key that the stream names. For `EXPORT`, the columns of a record's key.",
        ),
        flag("REMOVE_STALE_ROWS", "After a second snapshot, deletes the rows that it did not bring."),
        text("SOURCE_TABLES", "A regular expression for the source tables to take. By default all."),
        text("EXCLUDE_TABLES", "A regular expression for the source tables to leave out."),
        text(
            "RENAME_TABLES",
            "For `IMPORT INTO SCHEMA`: names for source tables, as in `hr.pet = hr_pet, t1 = sales`.",
        ),
        text("SOURCE_TIME_ZONE", "The zone of times that have none, as in `Asia/Shanghai` or `+08:00`.").or("UTC"),
        count(
            "SOURCE_GENERATION",
            0,
            "Raise it to drop the kept positions, as when another database takes the source's place.",
        )
        .or("0"),
        count("DUPLICATE_WINDOW_HOURS", 0, "How long the ids of applied changes and transactions are kept.").or("168"),
        choice(
            "DECIMAL_ENCODING",
            &["unscaled", "text"],
            "For decimals without a schema: Connect's bytes at the column's scale, or digits.",
        ),
        choice(
            "NULL_IN_UPDATE",
            &["null", "keep"],
            "What a null means where a format cannot mark a column as not sent. By default the before image \
             decides.",
        ),
        text("UNAVAILABLE_VALUE", "Debezium's placeholder for a value that it did not send; `hex:` gives its bytes.")
            .or("__debezium_unavailable_value"),
        text("METADATA_FIELDS", "Other names for GoldenGate's or IBM's own fields, as in `op_type = optype`."),
        text("OPERATION_CODES", "Other codes for GoldenGate's or IBM's operations, as in `I = INS, D = DEL`."),
        text("BEFORE_PREFIX", "What marks the before image in IBM's single-row audit records.").or("B_"),
        choice(
            "GOLDENGATE_FORMAT",
            &["auto", "json", "json_row", "avro_op", "avro_row", "xml", "delimitedtext", "connect"],
            "GoldenGate's formatter. `auto` recognises all but `delimitedtext`.",
        )
        .or("auto"),
        text("SCHEMA_TOPIC", "The topic in which GoldenGate publishes its Avro schemas."),
        text("FIELD_DELIMITER", "For `delimitedtext`. It takes `\\t`, `\\n`, `\\r` and `\\xNN`.").or("\\x01"),
        text("LINE_DELIMITER", "Likewise, between operations.").or("\\n"),
        text("DELIMITED_METADATA", "The fields that lead each line of `delimitedtext`.")
            .or("op_type, table, op_ts, current_ts, pos"),
        text(
            "DELIMITED_COLUMNS",
            "The columns that follow them, written like `KEY_COLUMNS`. Without it, names and values alternate.",
        ),
    ],
};

pub(super) const WITHOUT_EFFECT: Group = Group {
    title: "Accepted, but change no result",
    effect: Effect::ChangesNoResult,
    properties: &[
        count("MIN_RECORDS_PER_RUN", 0, "An import reads to its fixed end, however records arrive.").or("100"),
        count("MAX_POLL_RECORDS", 1, "Records are handed over in batches of DuckDB's own size.").or("500"),
        count("FETCH_MIN_BYTES", 0, "An import never waits for records to accumulate.").or("1"),
        count("FETCH_MAX_BYTES", 0, "An upper bound on one fetch. Fetches start at 1 MiB, and grow over a long link.")
            .or("52428800"),
        count("MAX_PARTITION_FETCH_BYTES", 0, "Likewise, for one partition. A larger batch is still read whole."),
        choice(
            "FETCH_CLIENT",
            &["auto", "direct", "librdkafka"],
            "What fetches records. `auto` sends its own requests where it can, and leaves any trouble to librdkafka; \
             with `direct`, trouble is an error.",
        )
        .or("auto"),
        flag("ENABLE_AUTO_COMMIT", "See `COMMIT_GROUP_OFFSETS`."),
    ],
};
