//! librdkafka decompresses a batch whole. From one that is too large for that, a reader that streams takes over.

use kafka_import_base::Result;

use crate::source::{Fetched, OffsetRange, Reader};

pub(super) struct Takeover {
    first: Box<dyn Reader>,
    streaming: Box<dyn Reader>,
    range: OffsetRange,
    has_taken_over: bool,
}

impl Takeover {
    pub(super) fn new(first: Box<dyn Reader>, streaming: Box<dyn Reader>) -> Self {
        Self { first, streaming, range: OffsetRange::default(), has_taken_over: false }
    }
}

impl Reader for Takeover {
    fn open(&mut self, range: &OffsetRange) -> Result<()> {
        (self.range, self.has_taken_over) = (range.clone(), false);
        self.first.open(range)
    }

    #[inline]
    fn fetch(&mut self) -> Result<Fetched<'_>> {
        if !self.has_taken_over {
            let fetched = self.first.fetch()?;
            let Fetched::Undecompressed(offset) = fetched else { return Ok(fetched) };
            self.range.offsets.start = offset.max(self.range.offsets.start);
            self.streaming.open(&self.range)?;
            self.has_taken_over = true;
        }
        self.streaming.fetch()
    }
}
