//! The messages of `sample.proto`. The fuzz target uses this too.

use std::sync::Arc;

use kafka_import_codec::{ProtoFile, Protobuf, compile_proto};
use prost_reflect::MessageDescriptor;

pub(crate) fn message_in(text: &str, name: &str) -> MessageDescriptor {
    let file = compile_proto("sample.proto", ProtoFile::Text(text.to_owned()), &|_| Ok(None)).unwrap();
    file.parent_pool().get_message_by_name(name).unwrap()
}

pub(crate) fn sample(name: &str) -> (MessageDescriptor, Arc<Protobuf>) {
    let message = message_in(include_str!("sample.proto"), name);
    (message.clone(), Arc::new(Protobuf::with_message(message).unwrap()))
}
