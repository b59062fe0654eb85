//! The properties of `EXPORT`, which writes to Kafka.

use super::{Effect, Group, choice, count, text};

pub(crate) const TO_KAFKA: Group = Group {
    title: "Exporting to Kafka",
    effect: Effect::Works,
    properties: &[
        text(
            "VALUE_COLUMNS",
            "The columns of a record's value. By default all but those of its headers and tombstone.",
        ),
        text(
            "HEADER_COLUMNS",
            "Columns that each give a header of their name, or as a MAP or a list of pairs several.",
        ),
        text("TIMESTAMP_COLUMN", "The record's time: a timestamp, or milliseconds since 1970. By default now."),
        text("TOMBSTONE_COLUMN", "A BOOLEAN. Where it is true, the record has a key and no value."),
        text("EXPORT_NAME", "Makes the export incremental. Its cursor is kept in Kafka under this name."),
        text(
            "CURSOR_COLUMN",
            "An integer, decimal, date or timestamp that is higher in each new row. For a history, `cdc_sequence`.",
        ),
        text(
            "TRANSACTION_TOPIC",
            "With `CDC_FORMAT`, where transactions' ends go. By default `TOPIC_NAME` and `.transaction`.",
        ),
        choice("DELIVERY", &["exactly-once", "at-least-once"], "`at-least-once` is for brokers without transactions.")
            .or("exactly-once"),
        count(
            "TRANSACTION_TIMEOUT_MS",
            1000,
            "How long one Kafka transaction may take. By default 600000, and for an incremental export 60000.",
        ),
        choice("COMPRESSION_TYPE", &["none", "gzip", "snappy", "lz4", "zstd"], "How batches are compressed.").or("lz4"),
    ],
};
