//! Talks to brokers, and to the HTTP servers around them.

mod http;
mod security;
mod settings;
mod source;
mod tls;

pub use http::{Client, Reply, basic_authorization, escape, origin};
pub use security::Redactor;
pub use security::token::{AwsCredentials, AwsKeys, Grant, Issuer, Oidc, Tokens};
pub use settings::{BrokerSettings, FetchClient};
pub use source::direct::{Batches, Chunk, Places, Watch, chunks_of_answer, is_past};
pub use source::probe::{Address, ProbeStep, probe_advertised, probe_bootstrap};
pub use source::{
    ByTopic, Demand, EpochPosition, Fetched, Next, OffsetRange, Offsets, OpenReader, Outgoing, PartitionLog, Producer,
    ProducerSettings, RangeReader, Reader, Source, TopicLog, connect,
};
pub use tls::Tls;
