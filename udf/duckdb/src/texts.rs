//! Writes a column of texts into a vector. DuckDB's own reader of Arrow takes a call and two branches for each.

use std::hint::select_unpredictable;
use std::slice;

use arrow_array::{Array, StringArray};
use duckdb_neo::vector::{Unknown, Vector};

use crate::guard::Outcome;

/// A text in a vector is its length, and then itself if it fits, or else its first four bytes and its address.
const STORED_BYTES: usize = 16;
const MOST_INLINED: usize = 12;

/// By length, the bits of a stored text that hold its own bytes.
const OWN_BITS: [u128; MOST_INLINED + 2] = {
    let (mut masks, mut length) = ([(u32::MAX as u128) << 32; MOST_INLINED + 2], 0);
    while length <= MOST_INLINED {
        masks[length] = ((1 << (8 * length)) - 1) << 32;
        length += 1;
    }
    masks
};

/// `vector` is a VARCHAR of the output, with room for all of them.
pub(crate) fn write(texts: &StringArray, vector: Vector<'_, Unknown>) -> Outcome<()> {
    let (mut vector, offsets) = (vector.cast::<String>()?, texts.value_offsets());
    let first = offsets[0] as usize;
    let bytes = &texts.value_data()[first..offsets[texts.len()] as usize];
    vector.set_size(texts.len())?;
    let mut writer = vector.writer()?;
    // With room after the last text, so that each can be loaded as a whole word.
    let copy = writer.arena()?.allocate(bytes.len() + STORED_BYTES)?;
    // SAFETY: the arena has given that many bytes, which live as long as the vector's texts, and all are written here.
    let copy = unsafe {
        copy.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        copy.add(bytes.len()).write_bytes(0, STORED_BYTES);
        slice::from_raw_parts(copy, bytes.len() + STORED_BYTES)
    };
    let slots = writer.as_mut_ptr().cast::<u128>();
    for (row, ends) in offsets.windows(2).enumerate() {
        let text = stored(&copy[(ends[0] as usize).wrapping_sub(first)..], ends[1].wrapping_sub(ends[0]) as usize);
        // SAFETY: the vector has a slot for each row. Arrow has checked that each text is UTF-8 and lies in `bytes`.
        unsafe { slots.add(row).write_unaligned(text) };
    }
    if let Some(nulls) = texts.nulls() {
        // SAFETY: every slot has been written, so any row may be valid.
        let validity = unsafe { writer.validity_mut() }?;
        validity.iter_mut().zip(nulls.inner().bit_chunks().iter_padded()).for_each(|(to, bits)| *to = bits);
    }
    Ok(())
}

/// The text that `bytes` start with, as a little-endian machine stores it.
#[inline(always)]
fn stored(bytes: &[u8], length: usize) -> u128 {
    let word = u128::from_le_bytes(*bytes.first_chunk().expect("there is room after the last text"));
    let address = select_unpredictable(length > MOST_INLINED, bytes.as_ptr().expose_provenance(), 0);
    length as u128 | word << 32 & OWN_BITS[length.min(MOST_INLINED + 1)] | (address as u128) << 64
}
