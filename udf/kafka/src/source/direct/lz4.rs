//! LZ4 frames as Kafka's clients write them, decompressed straight into their reader's buffer.
//!
//! The library's own reader of frames clears and copies a block's worth of memory for each batch, however small.

use std::io::{self, Cursor, Read};

use bytes::{Buf, Bytes};

/// The magic number, then: version 1 with independent blocks and no checksums, blocks of 64 KiB, and the check of both.
const USUAL_START: [u8; 7] = [0x04, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x82];
const BLOCK_BYTES: usize = 64 << 10;
const IS_STORED: u32 = 1 << 31;

pub(super) struct UsualFrame {
    blocks: Bytes,
    /// A block for which the reader had no room.
    held: Cursor<Vec<u8>>,
}

impl UsualFrame {
    /// `None` unless the bytes are one whole frame of the usual kind.
    pub(super) fn new(bytes: &Bytes) -> Option<Self> {
        let blocks = bytes.strip_prefix(&USUAL_START)?.strip_suffix(&[0; 4])?;
        let mut rest = blocks;
        while !rest.is_empty() {
            let length = (rest.try_get_u32_le().ok()? & !IS_STORED) as usize;
            rest = rest.get(length..).filter(|_| (1..=BLOCK_BYTES).contains(&length))?;
        }
        Some(Self { blocks: bytes.slice_ref(blocks), held: Cursor::default() })
    }

    fn next_block(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let header = self.blocks.get_u32_le();
        let block = self.blocks.split_to((header & !IS_STORED) as usize);
        if header & IS_STORED == 0 {
            return lz4_flex::block::decompress_into(&block, out).map_err(io::Error::other);
        }
        out[..block.len()].copy_from_slice(&block);
        Ok(block.len())
    }
}

impl Read for UsualFrame {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while !self.held.has_remaining() && !self.blocks.is_empty() {
            if let Some(room) = out.get_mut(..BLOCK_BYTES) {
                match self.next_block(room)? {
                    0 => continue,
                    length => return Ok(length),
                }
            }
            let mut block = vec![0; BLOCK_BYTES];
            let length = self.next_block(&mut block)?;
            block.truncate(length);
            self.held = Cursor::new(block);
        }
        self.held.read(out)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};

    use super::*;

    #[test]
    fn a_frame_gives_its_bytes_into_buffers_of_any_size() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..40 {
            // With few letters the blocks are compressed, and with all they are stored.
            let letters = random.choice([3, 255]).unwrap();
            let text: Vec<u8> = (0..random.usize(1..300_000)).map(|_| random.u8(..=letters)).collect();
            let mut encoder =
                FrameEncoder::with_frame_info(FrameInfo::new().block_size(BlockSize::Max64KB), Vec::new());
            encoder.write_all(&text).unwrap();
            let frame = Bytes::from(encoder.finish().unwrap());
            assert!(UsualFrame::new(&frame.slice(..frame.len() - 1)).is_none());

            let (mut stream, mut read, mut buffer) = (UsualFrame::new(&frame).unwrap(), Vec::new(), vec![0; 150_000]);
            while let length @ 1.. = stream.read(&mut buffer[..random.usize(1..150_000)]).unwrap() {
                read.extend_from_slice(&buffer[..length]);
            }
            assert!(read == text);
        }
    }
}
