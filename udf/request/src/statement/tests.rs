use super::*;

const FROM: &str = "FROM SCRIPT KAFKA_CONSUMER";

fn pairs(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn texts(script: &str) -> Vec<String> {
    parse_script(script).unwrap().into_iter().map(|statement| statement.text).collect()
}

#[track_caller]
fn assert_fails(script: &str, expected: &str) {
    let message = parse_script(script).unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
    assert!(!message.contains("hunter2"), "{message}");
}

#[test]
fn import_is_read_in_any_letter_case() {
    let import = parse_import(
        "-- nightly\nimport into Retail.\"Sales \"\"EU\"\"\" (a, \"b c\") from script ext.Kafka_Consumer
         at 'address' user 'u' identified by 'p' ignore certificate
         with topic_name = 'it''s', b = 12 c = -1.5 d = TRUE e = $x$;$$'$x$ f = E'\\t\\x41\\101\\u00e9\\'''';",
    );
    let name = TableName { parts: vec!["Retail".into(), "Sales \"EU\"".into()] };
    let properties =
        pairs(&[("TOPIC_NAME", "it's"), ("B", "12"), ("C", "-1.5"), ("D", "true"), ("E", ";$$'"), ("F", "\tAAé''")]);
    let target = ImportTarget::Table { name, columns: Some(vec!["a".into(), "b c".into()]) };
    assert_eq!(import, Ok(Import { target, properties, enclosing: None }));
}

#[test]
fn import_may_have_definitions_or_no_target() {
    assert_eq!(parse_import(&format!("IMPORT {FROM}")).unwrap().target, ImportTarget::Rows);
    let text = "a DECIMAL(4, 2), b STRUCT(x INT, \"y)\" INT[])[] -- note\n, c DOUBLE PRECISION";
    let expected = pairs(&[("a", "DECIMAL(4, 2)"), ("b", "STRUCT(x INT, \"y)\" INT[])[]"), ("c", "DOUBLE PRECISION")]);
    assert_eq!(parse_definitions(text), Ok(expected.clone()));
    let import = parse_import(&format!("IMPORT INTO ({text}) {FROM}")).unwrap();
    let columns = expected.into_iter().map(|(name, ty)| Definition::Column(name, ty));
    assert_eq!(import.target, ImportTarget::Definitions(columns.collect()));
    for bad in ["", "a", "a INT,", "a INT)", "a INT(", "a INT(]", "a INT; DROP TABLE t", "a INT(;)"] {
        assert!(parse_definitions(bad).is_err(), "{bad}");
    }
}

#[test]
fn parse_import_takes_exactly_one_import() {
    for bad in ["", "SELECT 1", "IMPORT DATABASE 'x'", &format!("IMPORT {FROM}; SELECT 1")] {
        assert!(parse_import(bad).is_err(), "{bad}");
    }
}

fn enclosed(statement: &str) -> String {
    statement.replace("(...)", &format!("(IMPORT INTO (a INT, LIKE s.u) {FROM} WITH b = ')')"))
}

#[test]
fn an_enclosed_import_belongs_to_the_table_that_its_statement_writes() {
    for (statement, table) in [
        ("INSERT INTO t FROM (...)", Some("t")),
        ("insert or ignore into s.\"a b\" by name select e.limit, 1 as offset from (...) e", Some("s.\"a b\"")),
        ("WITH new AS (...), top AS (FROM u LIMIT 1) INSERT INTO t FROM new, top", Some("t")),
        ("INSERT INTO t SELECT (SELECT v FROM u WHERE u.a = e.a LIMIT 1), max(update) FROM (...) e", Some("t")),
        ("WITH new AS (...) INSERT INTO t SELECT (SELECT v FROM u WHERE u.a = new.a LIMIT 1) FROM new", Some("t")),
        ("MERGE INTO t USING (...) USING (a) WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT", Some("t")),
        ("SELECT * FROM (...) LIMIT 5", None),
        ("CREATE OR REPLACE TEMP TABLE t AS FROM (...)", None),
    ] {
        let import = parse_import(&enclosed(statement)).unwrap();
        assert_eq!(import.enclosing_table().map(TableName::to_string).as_deref(), table, "{statement}");
        assert_eq!(import.enclosing.as_ref().unwrap().around("..."), statement);
        assert_eq!(parse_import(&import.text()), Ok(import));
    }
    assert_eq!(parse_script("SELECT trim(import FROM a) FROM t").unwrap()[0].kind, StatementKind::Sql);
}

#[test]
fn a_statement_that_could_not_keep_its_checkpoint_right_is_refused() {
    for (statement, expected) in [
        ("INSERT INTO t FROM (...) LIMIT 5", "MAX_RECORDS_PER_RUN"),
        ("INSERT INTO t FROM (FROM (...) OFFSET 1) UNION ALL FROM u", "MAX_RECORDS_PER_RUN"),
        ("INSERT INTO t WITH a(x) AS MATERIALIZED (...), b AS (FROM A) FROM (FROM b LIMIT 1)", "MAX_RECORDS_PER_RUN"),
        ("INSERT INTO t FROM (...) FETCH FIRST 3 ROWS ONLY", "MAX_RECORDS_PER_RUN"),
        ("INSERT INTO t FROM (...) RETURNING *", "RETURNING"),
        ("INSERT INTO t FROM (...), (...)", "only one IMPORT"),
        ("DELETE FROM t USING (...) e WHERE t.a = e.a", "as a MERGE"),
        ("WITH new AS (...) UPDATE t SET a = new.a FROM new", "as a MERGE"),
        ("WITH done AS (INSERT INTO t FROM (...)) SELECT 1", "one INSERT or MERGE"),
        ("WITH done AS (INSERT INTO u VALUES (1)) INSERT INTO t FROM (...)", "one INSERT or MERGE"),
        ("EXPLAIN ANALYZE INSERT INTO t FROM (...)", "one INSERT or MERGE"),
        ("CREATE VIEW v AS FROM (...)", "kafka_import()"),
        ("INSERT INTO t FROM (...), kafka_import(SASL_PASSWORD = 'hunter2')", "cannot be set in a statement"),
    ] {
        assert_fails(&enclosed(statement), expected);
    }
    assert_fails(&format!("INSERT INTO t FROM (IMPORT INTO u {FROM})"), "takes no table");
    assert_fails(&format!("INSERT INTO t FROM (IMPORT {FROM} WITH a = 'b';"), "or \")\"");
}

#[test]
fn table_names_round_trip() {
    for text in ["t", "Retail.Größe", "db.s.\"a.b \"\"c\"\"\"", "\"1st\"", "\"a--b\""] {
        assert_eq!(TableName::parse(text).unwrap().to_string(), text);
    }
    assert_eq!(TableName::parse(" a . \"b\" ").unwrap().parts, ["a", "b"]);
    for bad in ["", "a.", ".a", "a b", "a-b", "a--b", "a/**/.b", "a;", "\"\"", "\"a", "a.b.c.d", "1st", "'a'"] {
        assert!(TableName::parse(bad).unwrap_err().fact.contains("is not a table name"), "{bad}");
    }
}

#[test]
fn quoted_and_commented_semicolons_do_not_split() {
    let statements = [
        "SELECT ';', 'a\\', \";\"",
        "SELECT E'\\';', $$;$$, $a$ $$; $a$",
        "SELECT /* ; /* ; */ ; */ 1 -- ;\r, $1, a$b$",
        "IMPORT DATABASE 'backup'",
        "CREATE TABLE script (connection INT)",
    ];
    assert_eq!(texts(&statements.join(";;\n")), statements);
    assert!(texts(" -- nothing\n;").is_empty());
}

#[test]
fn set_up_statements_are_recognised_with_any_line_end() {
    let script = "CREATE SCHEMA IF NOT EXISTS ext;\nOPEN SCHEMA ext;\n\n\
                  CREATE OR REPLACE JAVA SET SCRIPT kafka_import(...) EMITS (...) AS\n  %jar /b/*'.jar;\n / \n\
                  commit; -- done\nCLOSE SCHEMA";
    for line_end in ["\n", "\r\n", "\r"] {
        let statements = parse_script(&script.replace('\n', line_end)).unwrap();
        let found: Vec<_> = statements.into_iter().map(|statement| (statement.line, statement.kind)).collect();
        let expected = [
            (1, StatementKind::CreateSchema("ext".into())),
            (2, StatementKind::OpenSchema("ext".into())),
            (4, StatementKind::CreateScript("KAFKA_IMPORT")),
            (7, StatementKind::Commit),
            (8, StatementKind::CloseSchema),
        ];
        assert_eq!(found, expected);
    }
}

#[test]
fn connections_are_read_and_their_text_is_not_kept() {
    use crate::connection::store::ConnectionChange;
    use crate::connection::store::Definition;
    let script = "create or replace connection c to '' user 'b:1' identified by 'it''s;hunter2';
                  ALTER CONNECTION \"c d\" TO 'x'; DROP CONNECTION IF EXISTS c;
                  GRANT ACCESS ON CONNECTION c FOR SCRIPT s.kafka_import TO u; REVOKE CONNECTION c FROM u";
    let statements = parse_script(script).unwrap();
    assert!(!format!("{statements:?}").contains("hunter2"));
    let definition = Definition { to: String::new(), user: "b:1".into(), identified_by: "it's;hunter2".into() };
    let connection = |name: &str, change| StatementKind::Connection { name: name.into(), change };
    let expected = [
        connection("c", ConnectionChange::Create { definition, or_replace: true }),
        connection("c d", ConnectionChange::Alter(Definition { to: "x".into(), ..Definition::default() })),
        connection("c", ConnectionChange::Drop { if_exists: true }),
        StatementKind::ConnectionRight,
        StatementKind::ConnectionRight,
    ];
    assert_eq!(statements.into_iter().map(|statement| statement.kind).collect::<Vec<_>>(), expected);
    assert_fails("CREATE CONNECTION c TO '' IDENTIFIED BY hunter2", "column 41: expected a string");
    assert_fails("CREATE CONNECTION c TO '' IDENTIFIED BY 'a'hunter2'b'", "expected \";\"");
    assert_fails("CREATE CONNECTION c TO ''; IDENTIFIED BY 'hunter2'", "takes no IDENTIFIED BY");
}

#[test]
fn the_password_of_an_at_clause_is_not_kept() {
    let at = |password: &str| format!("IMPORT {FROM} AT 'x' USER 'u' IDENTIFIED BY {password} WITH a = 'b'");
    assert_eq!(texts(&at("'hunter2'")), [at("''")]);
}

#[test]
fn what_cannot_run_here_is_refused() {
    assert_fails("IMPORT INTO t FROM SCRIPT other WITH a = 'b'", "no import script other");
    assert_fails("IMPORT INTO t FROM CSV AT 'hunter2'", "only from Kafka");
    assert_fails(&format!("IMPORT INTO t {FROM} ERRORS INTO e"), "ERRORS INTO does not apply");
    assert_fails(&format!("IMPORT INTO t {FROM} WITH a = 'b' REJECT LIMIT 5"), "REJECT LIMIT does not apply");
    assert_fails("CREATE LUA SCRIPT mine AS\nx\n/", "cannot create the script mine");
    assert_fails(&" ".repeat(MAX_SCRIPT_BYTES + 1), "limit of 64 MiB");
}

#[test]
fn syntax_errors_point_without_quoting() {
    assert_fails(&format!("IMPORT {FROM} WITH\n a = 'x';\n -- more\n b = 'hunter2';"), "line 2, column 9: this \";\"");
    assert_fails(&format!("IMPORT {FROM} WITH\r\n é = hunter2"), "line 2, column 6: expected a value");
    assert_fails(&format!("IMPORT {FROM} WITH\n a = 'x\n b = 'hunter2 x'"), "The quote at line 2, column 6");
    assert_fails(&format!("IMPORT {FROM} WITH a = 'x'\nSELECT 1"), "line 2, column 1: expected a property");
    assert_fails("SELECT 1;\nSELECT 'hunter2", "line 2, column 8: this string is never closed");
    assert_fails("SELECT 1 /* /* */", "comment is never closed");
    assert_fails("CREATE CONECTION c TO '' USER '' IDENTIFIED BY 'hunter2'", "takes no IDENTIFIED BY");
    let unended = "CREATE JAVA SET SCRIPT KAFKA_IMPORT(...) AS\n %jar x;\n";
    assert_fails(unended, "has no end");
    assert_fails(&format!("{unended}{unended}/"), "has no end");
}

#[test]
fn no_text_makes_a_parser_panic() {
    let pieces: Vec<&str> = "IMPORT |INTO |FROM SCRIPT KAFKA_CONSUMER |WITH |AT |a = |a|E'|'|''|\"|$|$$|$é$|\\|\\x|\\u|7|é|😀|\
                             (|)|[|]|,|.|;|-|--|/*|*/|/|\n|\r|\n/\n| |\0|\u{a0}|CREATE |SCHEMA |SCRIPT KAFKA_IMPORT |OPEN "
        .split('|')
        .collect();
    let enclosing = "INSERT INTO t FROM (IMPORT FROM SCRIPT KAFKA_CONSUMER";
    let openings =
        ["", enclosing, "IMPORT INTO ", "IMPORT FROM SCRIPT KAFKA_CONSUMER WITH a = ", "CREATE SCRIPT KAFKA_IMPORT"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200_000 {
        let mut text = random.choice(openings).unwrap().to_owned();
        text.extend((0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]));
        let _ = parse_import(&text);
        let _ = parse_definitions(&text);
        if let Ok(name) = TableName::parse(&text) {
            assert_eq!(TableName::parse(&name.to_string()), Ok(name));
        }
        for statement in parse_script(&text).unwrap_or_default() {
            if let StatementKind::Import(import) = statement.kind {
                assert_eq!(parse_import(&statement.text), Ok(import), "{text:?}");
            }
        }
    }
}
