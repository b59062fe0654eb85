//! Fills the templates that SQL is generated from.

/// Puts each value in place of its `${name}`. Values are SQL already, and are not searched for names themselves.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split("${");
    let mut sql = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}').expect("a template closes its braces");
        let (_, value) = values.iter().find(|(known, _)| *known == name).expect("a template gets all its values");
        sql.push_str(value);
        sql.push_str(rest);
    }
    sql
}
