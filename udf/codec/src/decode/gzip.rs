//! A key or a value that its producer compressed itself.

use std::borrow::Cow;
use std::io::{self, Read};

use flate2::bufread::MultiGzDecoder;
use kafka_import_base::MAX_RECORD_BYTES;

use super::fault::{Decoded, Fault};
use super::limits::too_large;

/// What gzip holds, or the bytes themselves. Neither may pass the limit on a record's size.
#[inline]
pub(crate) fn unzipped(bytes: &[u8]) -> Decoded<Cow<'_, [u8]>> {
    content(bytes)?.map_err(|error| Fault::new(format!("it starts like gzip, but cannot be decompressed: {error}")))
}

/// The same for a format whose records can start like gzip by chance.
#[inline]
pub(crate) fn unzipped_if_whole(bytes: &[u8]) -> Decoded<Cow<'_, [u8]>> {
    Ok(content(bytes)?.unwrap_or(bytes.into()))
}

#[inline(always)]
pub(crate) fn may_be_zipped(bytes: &[u8]) -> bool {
    matches!(bytes, [0x1f, 0x8b, 8, ..])
}

#[inline]
fn content(bytes: &[u8]) -> Decoded<io::Result<Cow<'_, [u8]>>> {
    match bytes {
        _ if bytes.len() > MAX_RECORD_BYTES => Err(too_large()),
        _ if may_be_zipped(bytes) => {
            let content =
                unzip(bytes).transpose().ok_or_else(|| too_large().hint("That is its size once gzip is taken off."))?;
            Ok(content.map(Cow::Owned))
        }
        _ => Ok(Ok(bytes.into())),
    }
}

/// `None` past the limit.
#[inline(never)]
fn unzip(bytes: &[u8]) -> io::Result<Option<Vec<u8>>> {
    /// Beyond this it is measured first, so that one past the limit is refused in little memory.
    const READ_AT_ONCE: u64 = 8 << 20;
    let (mut stream, mut content) = (MultiGzDecoder::new(bytes), Vec::new());
    stream.by_ref().take(READ_AT_ONCE).read_to_end(&mut content)?;
    let rest = io::copy(&mut stream.take(MAX_RECORD_BYTES as u64), &mut io::sink())?;
    if rest > 0 {
        let size = content.len() + rest as usize;
        if size > MAX_RECORD_BYTES {
            return Ok(None);
        }
        content = Vec::with_capacity(size);
        MultiGzDecoder::new(bytes).read_to_end(&mut content)?;
    }
    Ok(Some(content))
}
