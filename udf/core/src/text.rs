//! Text files, as editors and Windows tools save them.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::{Error, Result};

/// Reads UTF-8 or UTF-16, with or without a byte-order mark, and anything else as Windows-1252.
/// Line ends are left as they are.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let marked = Encoding::for_bom(bytes);
    let (encoding, mark_length) = marked.unwrap_or_else(|| (guess_encoding(bytes), 0));
    match encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark_length..]) {
        Some(text) if !text.contains('\0') => Ok(text.into_owned()),
        None if marked.is_some() => {
            Err(Error::new(format!("the file starts as {} text, but is damaged or cut short", encoding.name()))
                .hint("Save it again as UTF-8."))
        }
        _ => Err(Error::new("the file is not text: it holds NUL bytes")
            .hint("Check that this is the file you meant, and save it as UTF-8.")),
    }
}

/// Only UTF-16 text has zero bytes: the high half of each ASCII character.
fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    let zeros_from = |start| bytes.iter().skip(start).step_by(2).filter(|&&byte| byte == 0).count();
    let (even, odd) = (zeros_from(0), zeros_from(1));
    // A stray NUL must not turn a file of one-byte characters into UTF-16.
    if even.max(odd) > bytes.len() / 16 {
        if odd > even { UTF_16LE } else { UTF_16BE }
    } else if str::from_utf8(bytes).is_ok() {
        UTF_8
    } else {
        WINDOWS_1252
    }
}

#[cfg(test)]
mod tests {
    use super::decode;

    const TEXT: &str = "SELECT 'Größe €';\r\n";

    #[test]
    fn reads_unicode_with_or_without_a_mark() {
        for text in [TEXT.to_owned(), format!("\u{feff}{TEXT}")] {
            let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [text.as_bytes(), &little, &big] {
                assert_eq!(decode(bytes).unwrap(), TEXT);
            }
        }
        assert_eq!(decode(b"").unwrap(), "");
    }

    #[test]
    fn falls_back_to_windows_1252() {
        assert_eq!(decode(b"SELECT 'Gr\xf6\xdfe \x80';\r\n").unwrap(), TEXT);
    }

    #[test]
    fn refuses_damaged_and_binary_files() {
        assert!(decode(b"\xef\xbb\xbfa\xff").unwrap_err().fact.contains("UTF-8"));
        assert!(decode(b"\xff\xfea\0b").unwrap_err().fact.contains("UTF-16LE"));
        assert!(decode(b"DUCK\0\0\0\0\0\0\0\0").unwrap_err().fact.contains("not text"));
        assert!(decode(b"SELECT 'one stray \0 byte' AS x").unwrap_err().fact.contains("not text"));
    }
}
