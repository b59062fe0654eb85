//! Finds what a statement of MySQL, MariaDB or Oracle does to rows and names.
//!
//! It reads only the words that lead each clause. A whole parser would refuse valid statements for options that make
//! no difference to a replica.

use std::sync::LazyLock;

use regex::Regex;

use super::Alteration;
use crate::change::Ddl;

/// What a statement does, or one clause of it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Effect {
    Alters(Alteration),
    Truncates(String),
    /// It adds or removes rows of this table, and no change says which.
    MovesRows(String),
}

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let skipped = r"/\*M?!\d*|\*/|/\*.*?\*/|(?:--\s|#)[^\n]*";
    let kept = r#"`(?:[^`]|``)*`|"(?:[^"]|"")*"|'(?:[^'\\]|\\.)*'|[\w$][\w$#]*|\S"#;
    Regex::new(&format!("(?s){skipped}|({kept})")).expect("the pattern is valid")
});

/// What follows `DROP` or `RENAME` where no column does.
const NOT_COLUMNS: &str = "INDEX KEY PRIMARY FOREIGN CHECK CONSTRAINT UNIQUE SYSTEM PERIOD SUPPLEMENTAL UNUSED COLUMNS";

struct Words<'a> {
    tokens: &'a [&'a str],
    qualifiers: &'a [String],
}

pub(crate) fn effects(ddl: &Ddl) -> Vec<Effect> {
    let tokens: Vec<_> = TOKEN.captures_iter(&ddl.text).filter_map(|token| Some(token.get(1)?.as_str())).collect();
    let mut effects = Vec::new();
    for tokens in tokens.split(|token| *token == ";") {
        Words { tokens, qualifiers: &ddl.qualifiers }.statement(&mut effects);
    }
    effects
}

impl<'a> Words<'a> {
    fn statement(mut self, effects: &mut Vec<Effect>) -> Option<()> {
        if self.takes("ALTER") {
            while self.takes("ONLINE IGNORE") {}
            let table = self.takes("TABLE").then(|| self.table())??;
            self.alter(table, effects);
        } else if self.takes("RENAME") && !self.takes("USER") {
            self.takes("TABLE TABLES");
            for mut clause in self.clauses() {
                let from = clause.table()?;
                clause.takes("TO");
                effects.push(Effect::Alters(Alteration::RenameTable { from, to: clause.table()? }));
            }
        } else if self.takes("DROP") {
            if self.takes("DATABASE SCHEMA") {
                effects.push(Effect::Alters(Alteration::DropDatabase(self.name()?)));
            } else if self.takes("TABLE TABLES") {
                let tables = self.clauses().into_iter().filter_map(|mut clause| clause.table());
                effects.extend(tables.map(|table| Effect::Alters(Alteration::DropTable(table))));
            }
        } else if self.takes("TRUNCATE") {
            self.takes("TABLE");
            effects.push(Effect::Truncates(self.table()?));
        } else if self.takes("CREATE") {
            let replaces = self.takes("OR") && self.takes("REPLACE");
            let table = self.takes("TABLE").then(|| self.table())??;
            effects.extend(replaces.then(|| Effect::Alters(Alteration::DropTable(table.clone()))));
            effects.push(Effect::Alters(Alteration::CreateTable(table)));
        }
        Some(())
    }

    /// The clauses of one statement all speak of the table as it was.
    fn alter(self, table: String, effects: &mut Vec<Effect>) {
        let (mut dropped, mut renamed, mut new_name) = (Vec::new(), Vec::new(), None);
        for mut clause in self.clauses() {
            let is_drop = clause.takes("DROP");
            if is_drop && clause.takes("PARTITION SUBPARTITION")
                || !is_drop && clause.takes("TRUNCATE EXCHANGE DISCARD IMPORT")
            {
                effects.push(Effect::MovesRows(table.clone()));
            } else if is_drop && !clause.takes(NOT_COLUMNS) || !is_drop && clause.takes("SET") && clause.takes("UNUSED")
            {
                clause.takes("COLUMN");
                dropped.extend(clause.names());
            } else if is_drop {
                continue;
            } else if clause.takes("CHANGE") {
                clause.takes("COLUMN");
                renamed.extend(clause.name().zip(clause.name()));
            } else if clause.takes("RENAME") {
                if clause.takes("COLUMN") {
                    renamed.extend(clause.name().filter(|_| clause.takes("TO")).zip(clause.name()));
                } else if !clause.takes(NOT_COLUMNS) && !clause.takes("PARTITION SUBPARTITION") {
                    clause.takes("TO AS");
                    new_name = clause.table();
                }
            }
        }
        renamed.retain(|(from, to)| from != to);
        if renamed.iter().any(|(_, to)| renamed.iter().any(|(from, _)| from == to)) {
            let between = |place: usize| format!("_kafka_renamed_{place}");
            let away = renamed.iter().enumerate().map(|(place, (from, _))| (from.clone(), between(place)));
            renamed =
                away.chain(renamed.iter().enumerate().map(|(place, (_, to))| (between(place), to.clone()))).collect();
        }
        let drops = dropped.into_iter().map(|column| Alteration::DropColumn { table: table.clone(), column });
        let renames = renamed.into_iter().map(|(from, to)| Alteration::RenameColumn { table: table.clone(), from, to });
        let moves = new_name.filter(|to| *to != table).map(|to| Alteration::RenameTable { from: table.clone(), to });
        effects.extend(drops.chain(renames).chain(moves).map(Effect::Alters));
    }

    /// Takes the next token if it is one of `words`, which spaces separate.
    fn takes(&mut self, words: &str) -> bool {
        let is_one =
            self.tokens.first().is_some_and(|token| words.split(' ').any(|word| word.eq_ignore_ascii_case(token)));
        self.tokens = &self.tokens[usize::from(is_one)..];
        is_one
    }

    fn name(&mut self) -> Option<String> {
        if self.takes("IF") {
            while self.takes("NOT EXISTS") {}
        }
        let token = *self.tokens.split_off_first()?;
        match token.chars().next()? {
            quote @ ('`' | '"') if token.len() > 1 => {
                Some(token[1..token.len() - 1].replace(&format!("{quote}{quote}"), &quote.to_string()))
            }
            first => (first.is_alphanumeric() || "_$".contains(first)).then(|| token.to_owned()),
        }
    }

    /// One name, or a list in brackets.
    fn names(&mut self) -> Vec<String> {
        let is_list = self.takes("(");
        let mut names = Vec::from_iter(self.name());
        while is_list && self.takes(",") {
            names.extend(self.name());
        }
        names
    }

    /// With all its parts.
    fn table(&mut self) -> Option<String> {
        let mut parts = vec![self.name()?];
        while self.takes(".") {
            parts.push(self.name()?);
        }
        let missing = (self.qualifiers.len() + 1).saturating_sub(parts.len());
        Some([&self.qualifiers[..missing], &parts].concat().join("."))
    }

    /// What commas separate outside brackets.
    fn clauses(&self) -> Vec<Self> {
        let mut depth = 0_i64;
        let clauses = self.tokens.split(|token| {
            depth += i64::from(*token == "(") - i64::from(*token == ")");
            depth == 0 && *token == ","
        });
        clauses.map(|tokens| Self { tokens, qualifiers: self.qualifiers }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str) -> String {
        let ddl = Ddl { text: text.into(), qualifiers: vec!["d".into()], ..Ddl::default() };
        let shown = effects(&ddl).into_iter().map(|effect| match effect {
            Effect::Alters(Alteration::RenameTable { from, to }) => format!("{from}>{to}"),
            Effect::Alters(Alteration::RenameColumn { table, from, to }) => format!("{table}:{from}>{to}"),
            Effect::Alters(Alteration::DropColumn { table, column }) => format!("{table}:-{column}"),
            Effect::Alters(Alteration::DropTable(name) | Alteration::DropDatabase(name)) => format!("-{name}"),
            Effect::Alters(Alteration::CreateTable(table)) => format!("+{table}"),
            Effect::Truncates(table) => format!("0{table}"),
            Effect::MovesRows(table) => format!("?{table}"),
        });
        shown.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn any_order_of_words_is_read_without_a_panic() {
        let words =
            "ALTER TABLE RENAME DROP CHANGE COLUMN TO IF EXISTS CREATE TRUNCATE a . , ; ( ) ` `` \" ' /* */ # é";
        let (words, mut random) = (Vec::from_iter(words.split(' ')), fastrand::Rng::with_seed(1));
        let statement =
            |_| Vec::from_iter((0..random.usize(..12)).map(|_| words[random.usize(..words.len())])).join(" ");
        assert!((0..20_000).map(statement).filter(|text| !shown(text).is_empty()).count() > 100);
    }

    #[test]
    fn statements_as_people_and_tools_write_them() {
        for (text, expected) in [
            ("rename /* gh-ost */ table `d`.`t` to `d`.`_t_del`, e.a TO b", "d.t>d._t_del e.a>d.b"),
            (
                "ALTER TABLE t CHANGE `a``b` c ENUM('x, DROP y', 'it''s'), CHANGE n n INT, RENAME AS u",
                "d.t:a`b>c d.t>d.u",
            ),
            (
                "alter table t -- DROP a\n drop b, drop column `key`, drop key k, drop primary key, add (c int, d int)",
                "d.t:-b d.t:-key",
            ),
            ("ALTER TABLE t RENAME INDEX a TO b, ALTER c DROP DEFAULT, ALGORITHM = INSTANT", ""),
            ("ALTER TABLE t RENAME COLUMN a TO b, DROP COLUMN IF EXISTS b", "d.t:-b d.t:a>b"),
            (r#"ALTER TABLE "S"."T" DROP (A, "b");"#, "S.T:-A S.T:-b"),
            ("DROP TABLE IF EXISTS `a`,b /* generated by server */", "-d.a -d.b"),
            ("DROP TEMPORARY TABLE t; DROP VIEW v; RENAME USER a TO b; ALTER DATABASE d CHARSET utf8", ""),
            ("TRUNCATE t; DROP SCHEMA IF EXISTS e; CREATE TABLE IF NOT EXISTS é (a INT)", "0d.t -e +d.é"),
            ("ALTER TABLE t /*!50100 DROP PARTITION p0, p1 */", "?d.t"),
        ] {
            assert_eq!(shown(text), expected, "{text}");
        }
        assert_eq!(
            shown("ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a")
                .replace("d.t:", "")
                .replace("_kafka_renamed_", ""),
            "a>0 b>1 0>b 1>a"
        );
    }
}
