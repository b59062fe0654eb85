//! The reference page, made from the table of properties.

use std::fmt::Write;

use super::table::{ValueKind, groups};

const INTRODUCTION: &str = "# Properties

<!-- Made from udf/request/src/properties/table/ by `kafka-import properties`. -->

Names, and values from a list, are matched in any letter case. An unknown name is an error that names the nearest \
known one. Values are text; numbers and booleans may also be written bare.
";

/// The text of `docs/properties.md`.
pub fn reference_page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for group in groups() {
        let _ = write!(page, "\n## {}\n\n| Property | Values | Default | Meaning |\n|---|---|---|---|\n", group.title);
        for property in group.properties {
            let values = match property.kind {
                ValueKind::Text if property.secret => "text, in a connection only".to_owned(),
                ValueKind::Text => "text".to_owned(),
                ValueKind::Flag if property.secret => format!("{}, in a connection only", code_list(["true", "false"])),
                ValueKind::Flag => code_list(["true", "false"]),
                ValueKind::Count { min } => format!("{min} or more"),
                ValueKind::Choice(choices) => code_list(choices.iter().copied()),
            };
            let (names, default) = (code_list(property.names()), code_list(property.default));
            let _ = writeln!(page, "| {names} | {values} | {default} | {} |", property.meaning);
        }
    }
    page
}

fn code_list<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    items.into_iter().map(|item| format!("`{item}`")).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_committed_page_is_current() {
        let page = std::fs::read_to_string("../../docs/properties.md").unwrap();
        assert!(page == super::reference_page(), "run: dist/bin/kafka-import properties > docs/properties.md");
    }
}
