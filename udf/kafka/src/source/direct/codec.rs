//! A batch's records as a stream, so that a batch which expands a thousandfold never sits in memory whole.

use std::io::{self, Cursor, Read};

use bytes::{Buf, Bytes};

use super::lz4::UsualFrame;

pub(super) type Stream = Box<dyn Read + Send>;

pub(super) fn open(codec: i16, bytes: Bytes) -> io::Result<Stream> {
    Ok(match codec {
        0 => Box::new(bytes.reader()),
        1 => Box::new(flate2::bufread::MultiGzDecoder::new(bytes.reader())),
        2 => Box::new(Snappy::new(bytes)),
        3 => match UsualFrame::new(&bytes) {
            Some(frame) => Box::new(frame),
            None => Box::new(lz4_flex::frame::FrameDecoder::new(bytes.reader())),
        },
        4 => Box::new(zstd::Decoder::with_buffer(bytes.reader())?),
        _ => return Err(io::Error::other(format!("there is no codec {codec}"))),
    })
}

/// One raw block, as librdkafka writes it, or several in the framing of Java's library.
struct Snappy {
    bytes: Bytes,
    is_framed: bool,
    block: Cursor<Vec<u8>>,
}

impl Snappy {
    fn new(mut bytes: Bytes) -> Self {
        const HEADER_BYTES: usize = 16;
        let is_framed = bytes.starts_with(b"\x82SNAPPY\0") && bytes.len() >= HEADER_BYTES;
        bytes.advance(if is_framed { HEADER_BYTES } else { 0 });
        Self { bytes, is_framed, block: Cursor::default() }
    }

    fn next_block(&mut self) -> io::Result<()> {
        /// Snappy's densest copy turns three bytes into 64.
        const MOST_EXPANSION: usize = 22;
        let length = if self.is_framed { self.bytes.try_get_u32()? as usize } else { self.bytes.len() };
        if length > self.bytes.len() || snap::raw::decompress_len(&self.bytes[..length])? / MOST_EXPANSION > length {
            return Err(io::Error::other("a snappy block claims more than it can hold"));
        }
        self.block = Cursor::new(snap::raw::Decoder::new().decompress_vec(&self.bytes.split_to(length))?);
        Ok(())
    }
}

impl Read for Snappy {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while !self.block.has_remaining() && !self.bytes.is_empty() {
            self.next_block()?;
        }
        self.block.read(out)
    }
}
