//! Results, on standard output.

mod csv;
pub(crate) mod json;
mod table;

use std::io::{self, Write};

use clap::ValueEnum;

use crate::duckdb::{Nesting, Row};

/// How results are printed.
#[derive(Clone, Copy, PartialEq, Eq, Default, ValueEnum)]
pub enum Format {
    /// Aligned columns, for reading
    #[default]
    Table,
    /// A header and rows; NULL is an empty field, and an empty string is ""
    Csv,
    /// CSV for a spreadsheet, in which no text is taken for a formula
    Excel,
    /// One object a line
    Json,
}

/// Writes one result, a part at a time.
pub trait ResultWriter {
    fn write(&mut self, rows: Vec<Row>, out: &mut dyn Write) -> io::Result<()>;

    fn finish(&mut self, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}

impl Format {
    /// How it shows lists, structs and maps.
    pub fn nesting(self) -> Nesting {
        if self == Self::Json { Nesting::AsTree } else { Nesting::AsText }
    }

    /// A writer for one result with these columns. A report is the program's own, and may quote records.
    pub fn writer(self, columns: Vec<String>, is_report: bool) -> Box<dyn ResultWriter> {
        match self {
            // The SQL of a dry run is for copying, and a query plan is a drawing.
            Self::Table if columns == ["sql"] || columns == ["explain_key", "explain_value"] => {
                Box::new(table::PlainText)
            }
            Self::Table => Box::new(table::Table::new(columns)),
            Self::Csv => Box::new(csv::Csv { header: Some(columns), guards: is_report, mark: "", line_end: "\n" }),
            Self::Excel => {
                Box::new(csv::Csv { header: Some(columns), guards: true, mark: "\u{feff}", line_end: "\r\n" })
            }
            Self::Json => Box::new(json::JsonLines::new(columns)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Format;
    use crate::duckdb::Cell::{self, Boolean, Json, List, Null, Number, Object, Text};

    fn render<const N: usize>(format: Format, columns: [&str; N], rows: &[[Cell; N]]) -> String {
        let mut out = Vec::new();
        let mut writer = format.writer(columns.map(str::to_owned).to_vec(), false);
        writer.write(rows.iter().map(|row| row.to_vec()).collect(), &mut out).unwrap();
        writer.write(Vec::new(), &mut out).unwrap();
        writer.finish(&mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn csv_keeps_null_and_empty_apart() {
        let rows = [[Null, Text(String::new())], [Text("a\"b".into()), Text("c\nd".into())]];
        assert_eq!(render(Format::Csv, ["x", "y,z"], &rows), "x,\"y,z\"\n,\"\"\n\"a\"\"b\",\"c\nd\"\n");
    }

    #[test]
    fn only_the_format_for_spreadsheets_guards_the_text_of_a_query() {
        let rows = [[Text("=1+1".into()), Number("-1".into())], [Text(" @a,b".into()), Text("a=".into())]];
        assert_eq!(render(Format::Csv, ["+x", "y"], &rows), "+x,y\n=1+1,-1\n\" @a,b\",a=\n");
        assert_eq!(render(Format::Excel, ["+x", "y"], &rows), "\u{feff}'+x,y\r\n'=1+1,-1\r\n\"' @a,b\",a=\r\n");
    }

    #[test]
    fn json_is_valid_and_unrounded() {
        let numbers = ["-.50", "1e+100", "nan", "-inf", "0.123456789012345678901234567890"];
        let rows = [[
            List(numbers.map(|number| Number(number.into())).to_vec()),
            Object(vec![("k\"".into(), Boolean("true".into())), ("n".into(), Null)]),
            Json("[1.00000000000000000001,\n2]".into()),
            Json("[NaN]".into()),
        ]];
        let expected = concat!(
            r#"{"a":[-0.50,1e+100,"nan","-inf",0.123456789012345678901234567890],"b":{"k\"":true,"n":null},"#,
            r#""a_1":[1.00000000000000000001, 2],"c":"[NaN]"}"#,
        );
        assert_eq!(render(Format::Json, ["a", "b", "a", "c"], &rows), format!("{expected}\n"));
    }

    #[test]
    fn table_aligns_by_display_width_and_escapes_controls() {
        let rows = [[Text("日本語".into()), Number("1".into())], [Text("\u{1b}".into()), Null]];
        let expected = "name   |    n\n-------+-----\n日本語 |    1\n\\u{1b} | NULL\n(2 rows)\n\n";
        assert_eq!(render(Format::Table, ["name", "n"], &rows), expected);
    }

    #[test]
    fn a_lone_sql_column_is_plain_text() {
        assert_eq!(render(Format::Table, ["sql"], &[[Text("SELECT\n1;".into())]]), "SELECT\n1;\n");
    }
}
