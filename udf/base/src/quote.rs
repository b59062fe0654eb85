//! The one place where text becomes SQL.

/// A string, as SQL writes it.
pub fn literal(text: &str) -> String {
    // DuckDB reads SQL as a C string, so a NUL has to be spelled out.
    let quoted = format!("'{}'", text.replace('\'', "''"));
    if text.contains('\0') { format!("({})", quoted.replace('\0', "' || chr(0) || '")) } else { quoted }
}

/// A list of texts, which has that type even if it is empty.
pub fn list(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]::VARCHAR[]", texts.into_iter().map(|text| literal(text.as_ref())).collect::<Vec<_>>().join(", "))
}

/// A name, as SQL writes it.
pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A name of several parts, as SQL writes it.
pub fn qualified(parts: &[impl AsRef<str>]) -> String {
    parts.iter().map(|part| identifier(part.as_ref())).collect::<Vec<_>>().join(".")
}
