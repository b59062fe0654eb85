//! librdkafka's mock cluster, on loopback, with one topic.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::error::KafkaResult;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};

pub struct Broker {
    // Declared first, so that it is gone before its cluster is.
    producer: BaseProducer,
    cluster: MockCluster<'static, DefaultProducerContext>,
    topic: &'static str,
    partitions: i32,
}

impl Broker {
    pub fn start(topic: &'static str, partitions: i32) -> KafkaResult<Self> {
        let cluster = MockCluster::new(1)?;
        cluster.create_topic(topic, partitions, 1)?;
        let producer = ClientConfig::new().set("bootstrap.servers", cluster.bootstrap_servers()).create()?;
        Ok(Self { producer, cluster, topic, partitions })
    }

    pub fn address(&self) -> String {
        self.cluster.bootstrap_servers()
    }

    /// Deals the values out to the partitions in turn.
    pub fn produce(&self, values: impl Iterator<Item = Vec<u8>>) -> KafkaResult<()> {
        for (partition, value) in (0..self.partitions).cycle().zip(values) {
            let record = BaseRecord::<(), _>::to(self.topic).partition(partition).payload(&value);
            self.producer.send(record).map_err(|(error, _)| error)?;
        }
        self.producer.flush(Duration::from_secs(10))
    }
}
