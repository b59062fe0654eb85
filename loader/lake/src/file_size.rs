//! The size at which a file is completed.

use std::str::FromStr;

/// In bytes.
#[derive(Clone, Copy, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct FileSize(pub usize);

impl FileSize {
    pub const DEFAULT: &str = "128MiB";
}

impl Default for FileSize {
    fn default() -> Self {
        Self::DEFAULT.parse().expect("it is a size")
    }
}

impl FromStr for FileSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let unit = match unit.trim() {
            "b" => 1,
            "kb" => 1_000,
            "mb" => 1_000_000,
            "gb" => 1_000_000_000,
            "kib" => 1 << 10,
            "mib" => 1 << 20,
            "gib" => 1 << 30,
            _ => 0,
        };
        let bytes = number.parse::<usize>().ok().and_then(|number| number.checked_mul(unit));
        bytes
            .filter(|&bytes| bytes > 0)
            .map(Self)
            .ok_or("write a whole number with its unit, such as 500kB, 128MiB or 1GB")
    }
}

impl TryFrom<String> for FileSize {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
