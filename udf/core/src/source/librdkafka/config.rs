//! librdkafka's settings. Each one that differs from its default says why.

use rdkafka::ClientConfig;

use crate::properties::BrokerSettings;

/// Larger fetches were no faster, and a fetch is decompressed whole.
const FETCH_BYTES: u64 = 256 << 10;
/// Likewise for records held ahead.
const QUEUED_RECORDS: usize = 20_000;

pub fn for_metadata(settings: &BrokerSettings) -> ClientConfig {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", &settings.bootstrap_servers)
        .set("client.id", "kafka-import")
        // A mistyped topic must not come into being.
        .set("allow.auto.create.topics", "false")
        // Nothing is reported to the broker that the user did not ask for.
        .set("enable.metrics.push", "false")
        // The default of 10 s would spend a third of the stall limit on one pause.
        .set("reconnect.backoff.max.ms", "1000")
        // Requests are small and wait for each other.
        .set("socket.nagle.disable", "true")
        // The topic is known to exist, so one that goes missing was deleted: do not wait 30 s for it.
        .set("topic.metadata.propagation.max.ms", "1000");
    config
}

pub fn for_reading(settings: &BrokerSettings, memory: usize) -> ClientConfig {
    let mut config = for_metadata(settings);
    config
        .set("isolation.level", "read_committed")
        // The position belongs to the table: the client must neither move it nor store it.
        .set("auto.offset.reset", "error")
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        // The only sign of a range that ends in markers or holes.
        .set("enable.partition.eof", "true")
        .set("check.crcs", "true")
        .set("max.partition.fetch.bytes", settings.max_fetch_bytes.clamp(1, FETCH_BYTES).to_string())
        // One batch may be as large as the broker allows.
        .set("receive.message.max.bytes", "1000000000")
        .set("queued.min.messages", QUEUED_RECORDS.to_string())
        .set("queued.max.messages.kbytes", (memory >> 10).max(1).to_string())
        // By default a full queue pauses fetching for a second, far longer than it takes to drain.
        .set("fetch.queue.backoff.ms", "2")
        // A fetch that waits at the end of one partition holds up the start of the next.
        .set("fetch.wait.max.ms", "2")
        .set("fetch.error.backoff.ms", "100");
    config
}
