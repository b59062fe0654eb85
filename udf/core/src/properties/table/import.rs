//! The properties that say what to read, and where it goes.

use super::{Effect, Group, choice, count, flag, text};

pub const GROUPS: &[Group] = &[
    Group {
        title: "Source and target",
        effect: Effect::Works,
        properties: &[
            text("BOOTSTRAP_SERVERS", "Required. Brokers to start from, as `host:port`, separated by commas."),
            text("TOPIC_NAME", "Required. The topic to read."),
            text(
                "TABLE_NAME",
                "The table whose rows and checkpoint say where to resume. By default the `INTO` table; \
                 required in `kafka_consumer` and `kafka_reset`.",
            ),
            text("SCHEMA_REGISTRY_URL", "A Confluent-compatible registry. Needed to decode Avro."),
            flag("DRY_RUN", "Return the import's SQL instead of running it."),
        ],
    },
    Group {
        title: "Where to start and stop",
        effect: Effect::Works,
        properties: &[
            text(
                "START_AT",
                "Where a first import, or the one after `kafka_reset`, starts: `earliest`, `latest` or offsets such \
                 as `0:42,1:17`.",
            )
            .or("earliest"),
            choice(
                "RESUME_FROM",
                &["auto", "table", "checkpoint"],
                "Resume after the table's highest offsets, or at the checkpoint, whatever the other says.",
            )
            .or("auto"),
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
                "How long to wait without progress before failing. By default 30000, or \
                 `POLL_TIMEOUT_MS` if that is longer.",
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
            text("COLUMNS", "For `kafka_import`: the result's columns, as in `'id BIGINT, name VARCHAR'`."),
        ],
    },
];

pub const WITHOUT_EFFECT: Group = Group {
    title: "Accepted, but change no result",
    effect: Effect::ChangesNoResult,
    properties: &[
        text("GROUP_ID", "No group is joined and no offset is committed.").or("EXASOL_KAFKA_UDFS_CONSUMERS"),
        count("MIN_RECORDS_PER_RUN", 0, "An import reads to its fixed end, however records arrive.").or("100"),
        count("MAX_POLL_RECORDS", 1, "Records are handed over in batches of DuckDB's own size.").or("500"),
        count("FETCH_MIN_BYTES", 0, "An import never waits for records to accumulate.").or("1"),
        count("FETCH_MAX_BYTES", 0, "An upper bound on one fetch. Fetches are at most 256 KiB.").or("52428800"),
        count("MAX_PARTITION_FETCH_BYTES", 0, "Likewise. A larger batch is still read whole.").or("1048576"),
        flag("ENABLE_AUTO_COMMIT", "No offset is committed."),
    ],
};
