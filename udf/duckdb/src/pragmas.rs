//! The pragmas. Each expands to SQL that runs in its place, and has no side effect of its own.

use std::sync::Arc;

use duckdb_neo::bind_arguments::BindArguments;
use duckdb_neo::connection::Context;
use duckdb_neo::extension::Extension;
use duckdb_neo::pragma_function::{PragmaFunctionBuilder, PragmaQueryCallbacks};
use duckdb_neo::signature::{FunctionParameter, FunctionParameterKind};
use duckdb_neo::types::Any;
use kafka_import_base::{Error, Result, quote};
use kafka_import_request::{Properties, Transfer, parse_import};
use kafka_import_tables::{Imports, RunKind, as_statement, expand, expand_export, expand_statement};

use crate::arguments::{documented, text};
use crate::guard::guarded_access;

/// Arguments by name; one without a name has an empty one.
type Arguments = Vec<(String, String)>;

type Expand = fn(&Imports, Arguments) -> Result<String>;

struct Pragma {
    imports: Arc<Imports>,
    expand: Expand,
}

pub(crate) fn register(extension: &Extension, imports: &Arc<Imports>) -> duckdb_neo::Result<()> {
    let pragmas: [(&str, &str, &str, Expand); 10] = [
        (
            "kafka_consumer",
            "Imports the records that TABLE_NAME lacks, in one transaction, and reports on each partition.",
            "PRAGMA kafka_consumer(TABLE_NAME = 'sales', TOPIC_NAME = 'sales', BOOTSTRAP_SERVERS = 'localhost:9092')",
            |_, arguments| expand(RunKind::Import, properties(arguments)?),
        ),
        (
            "kafka_sql",
            "Runs one IMPORT from KAFKA_CONSUMER, one statement that has such an import in it, or one EXPORT.",
            "PRAGMA kafka_sql($$ IMPORT INTO sales FROM SCRIPT KAFKA_CONSUMER WITH TOPIC_NAME = 'sales' ... $$)",
            |_, arguments| match lone(&arguments, "") {
                Some(statement) => match Transfer::parse(statement)? {
                    Transfer::Import(import) => expand_statement(RunKind::Import, import),
                    Transfer::Export(export) => expand_export(&export),
                },
                None => Err(Error::new("kafka_sql takes one argument: an IMPORT statement, or an EXPORT")),
            },
        ),
        (
            "kafka_prepare",
            "Looks at an import's table for kafka_apply, which can then mark it. Takes properties or an IMPORT statement.",
            "PRAGMA kafka_prepare(TABLE_NAME = 'sales', TOPIC_NAME = 'sales', BOOTSTRAP_SERVERS = 'localhost:9092')",
            |_, arguments| of_statement_or_properties(RunKind::Prepare, arguments),
        ),
        (
            "kafka_stage",
            "Reads an import's records for kafka_apply, and stores nothing. Takes properties or an IMPORT statement.",
            "PRAGMA kafka_stage(TABLE_NAME = 'sales', ON_NEW_FIELD = 'add', ...)",
            |_, arguments| of_statement_or_properties(RunKind::Stage, arguments),
        ),
        (
            "kafka_apply",
            "Completes what kafka_prepare, kafka_stage or kafka_prepare_retry began, in one transaction.",
            "PRAGMA kafka_apply(RUN = getvariable('kafka_run'))",
            |imports, arguments| match lone(&arguments, "RUN") {
                Some(run) => imports.expand_apply(run),
                None => Err(Error::new("kafka_apply takes one argument: RUN = getvariable('kafka_run')")),
            },
        ),
        (
            "kafka_rehearse",
            "Says where an IMPORT statement would resume, and tries sampled records against its table. Stores nothing.",
            "PRAGMA kafka_rehearse($$ IMPORT INTO sales FROM SCRIPT KAFKA_CONSUMER WITH TOPIC_NAME = 'sales' ... $$)",
            |_, arguments| of_statement_or_properties(RunKind::Rehearsal, arguments),
        ),
        (
            "kafka_reset",
            "Moves the place where the next import into TABLE_NAME starts.",
            "PRAGMA kafka_reset(TABLE_NAME = 'sales', START_AT = 'earliest')",
            |_, arguments| expand(RunKind::Reset, properties(arguments)?),
        ),
        (
            "kafka_retry_rejected",
            "Imports those of the table's rejected records that now fit.",
            "PRAGMA kafka_retry_rejected(TABLE_NAME = 'sales')",
            |_, arguments| expand(RunKind::Retry, properties(arguments)?),
        ),
        (
            "kafka_prepare_retry",
            "Finds out where the table's imports put their rows, so that kafka_apply retries rejected records there.",
            "PRAGMA kafka_prepare_retry(TABLE_NAME = 'sales')",
            |_, arguments| expand(RunKind::PrepareRetry, properties(arguments)?),
        ),
        (
            "kafka_statement",
            "Gives the IMPORT statement that kafka_consumer or kafka_sql would run with the same arguments.",
            "PRAGMA kafka_statement(TABLE_NAME = 'sales', TOPIC_NAME = 'sales', BOOTSTRAP_SERVERS = 'localhost:9092')",
            |_, arguments| match lone(&arguments, "") {
                Some(statement) => Ok(format!("SELECT {} AS sql", quote::literal(statement))),
                None => as_statement(&properties(arguments)?),
            },
        ),
    ];
    pragmas.into_iter().try_for_each(|(name, description, example, expand)| {
        let signature = documented(description, example)
            .param(FunctionParameter::vararg::<Any>("statement"))
            .param(FunctionParameter::new::<Any>("properties").kind(FunctionParameterKind::NamedVariadic));
        PragmaFunctionBuilder::query(name, signature, Pragma { imports: imports.clone(), expand }).register(extension)
    })
}

fn of_statement_or_properties(kind: RunKind, arguments: Arguments) -> Result<String> {
    match lone(&arguments, "") {
        Some(statement) => expand_statement(kind, parse_import(statement)?),
        None => expand(kind, properties(arguments)?),
    }
}

fn lone<'a>(arguments: &'a Arguments, name: &str) -> Option<&'a str> {
    let [(given, value)] = &arguments[..] else { return None };
    given.eq_ignore_ascii_case(name).then_some(value)
}

fn properties(arguments: Arguments) -> Result<Properties> {
    if arguments.iter().any(|(name, _)| name.is_empty()) {
        return Err(Error::new("an argument has no name").hint("Write each as NAME = 'value'."));
    }
    Properties::parse(arguments)
}

impl PragmaQueryCallbacks for Pragma {
    fn query(&self, context: &Context, given: BindArguments<'_>) -> duckdb_neo::Result<String> {
        guarded_access(context, || {
            let mut arguments = Vec::new();
            for index in 0..given.len()? {
                if let Some(value) = text(context, given.value(index)?.as_ref())? {
                    arguments.push((given.name(index)?, value));
                }
            }
            Ok((self.expand)(&self.imports, arguments)?)
        })
    }
}
