//! The indexes after a schema id, which say which of a file's messages a record is.

use kafka_import_base::varint::unzigzag;
use prost_reflect::{FileDescriptor, MessageDescriptor};

use super::wire::Cursor;
use crate::decode::fault::{Decoded, Fault};

const LONGEST: usize = 8;

/// A top-level message's position, then that of each nested one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct MessagePath {
    steps: [u16; LONGEST],
    length: usize,
}

impl MessagePath {
    pub(super) const FIRST: Self = Self { steps: [0; LONGEST], length: 1 };

    /// The path that `bytes` start with, and what follows it.
    #[inline]
    pub(super) fn split(bytes: &[u8]) -> Decoded<(Self, &[u8])> {
        match bytes {
            [0, rest @ ..] => Ok((Self::FIRST, rest)),
            _ => Self::split_long(bytes).ok_or_else(|| {
                Fault::new(format!("the message indexes after the schema id are malformed, or more than {LONGEST}"))
            }),
        }
    }

    fn split_long(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let mut cursor = Cursor::new(bytes, 0..bytes.len());
        let mut number = || u16::try_from(unzigzag(cursor.varint().ok()?)).ok();
        let mut path = Self { length: number()?.into(), ..Self::FIRST };
        for step in path.steps.get_mut(..path.length)? {
            *step = number()?;
        }
        Some((path, cursor.rest()))
    }

    pub(super) fn steps(&self) -> &[u16] {
        &self.steps[..self.length]
    }

    /// The message at this path. Clients differ in whether the hidden message behind each map field has a position.
    pub(super) fn follow(&self, file: &FileDescriptor, counting_map_entries: bool) -> Option<MessageDescriptor> {
        let (first, nested) = self.steps().split_first()?;
        let found = nested.iter().try_fold(file.messages().nth((*first).into())?, |message, &step| {
            message.child_messages().filter(|child| counting_map_entries || !child.is_map_entry()).nth(step.into())
        });
        found.filter(|message| !message.is_map_entry())
    }
}
