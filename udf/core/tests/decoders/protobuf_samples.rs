//! The messages of `sample.proto`. The fuzz target uses this too.

use std::sync::Arc;

use kafka_import_core::format::protobuf::{Protobuf, Source, compile};
use prost_reflect::MessageDescriptor;

pub fn message_in(text: &str, name: &str) -> MessageDescriptor {
    let file = compile("sample.proto", Source::Text(text.to_owned()), &|_| Ok(None)).unwrap();
    file.parent_pool().get_message_by_name(name).unwrap()
}

pub fn sample(name: &str) -> (MessageDescriptor, Arc<Protobuf>) {
    let message = message_in(include_str!("sample.proto"), name);
    (message.clone(), Arc::new(Protobuf::with_message(message).unwrap()))
}
