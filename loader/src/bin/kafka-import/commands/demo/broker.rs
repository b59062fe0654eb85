//! librdkafka's mock cluster, on loopback, with one topic.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::bindings::{rd_kafka_handle_mock_cluster, rd_kafka_mock_cluster_t};
use rdkafka::error::KafkaResult;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

unsafe extern "C" {
    // In librdkafka, but not in the crate's bindings.
    fn rd_kafka_mock_set_controller_id(cluster: *mut rd_kafka_mock_cluster_t, id: i32);
}

pub(super) struct Broker {
    /// It owns the cluster.
    producer: BaseProducer,
    pub address: String,
    topic: &'static str,
    partitions: i32,
}

impl Broker {
    pub(super) fn start(topic: &'static str, partitions: i32) -> KafkaResult<Self> {
        let producer: BaseProducer = ClientConfig::new().set("test.mock.num.brokers", "1").create()?;
        let address = {
            let cluster = producer.client().mock_cluster().expect("the producer was made with one");
            cluster.create_topic(topic, partitions, 1)?;
            cluster.bootstrap_servers()
        };
        // Topics are described by the controller, and by default the mock names one that does not exist.
        // SAFETY: the client is alive, and has a cluster.
        unsafe { rd_kafka_mock_set_controller_id(rd_kafka_handle_mock_cluster(producer.client().native_ptr()), 1) };
        Ok(Self { producer, address, topic, partitions })
    }

    /// Deals the values out to the partitions in turn.
    pub(super) fn produce(&self, values: impl Iterator<Item = Vec<u8>>) -> KafkaResult<()> {
        for (partition, value) in (0..self.partitions).cycle().zip(values) {
            let record = BaseRecord::<(), _>::to(self.topic).partition(partition).payload(&value);
            self.producer.send(record).map_err(|(error, _)| error)?;
        }
        self.producer.flush(Duration::from_secs(10))
    }
}
