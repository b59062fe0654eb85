//! `kafka-import check`.

use std::io::{self, Write, stdout};

use clap::Args;
use kafka_import_base::{Cancel, Error, Result};
use kafka_import_loader::{Cell, Format, cannot_write, check};
use kafka_import_tables::{CheckLine, Status};

use super::script_arguments::ScriptArguments;
use crate::terminal;

#[derive(Args)]
#[command(
    override_usage = "kafka-import check [OPTIONS] <DB> <FILE>\n       kafka-import check [OPTIONS] <DB> -c <SQL>"
)]
pub(crate) struct Arguments {
    #[command(flatten)]
    job: ScriptArguments,
}

pub(super) fn run(Arguments { job }: Arguments, cancel: &Cancel) -> Result<()> {
    let columns = ["line", "step", "status", "detail", "hint"];
    let mut writer = job.format.writer(columns.map(str::to_owned).into(), true);
    let mut failures = Vec::new();
    check(&job.database, &job.script()?, &terminal::host(job.format, cancel), &mut |number, lines| {
        failures.extend(lines.iter().filter(|line| line.status == Status::Failed).map(|line| (number, line.clone())));
        match job.format {
            Format::Table => write_for_reading(number, lines),
            _ => writer.write(lines.iter().map(|line| cells(number, line)).collect(), &mut stdout()),
        }
        .map_err(cannot_write)
    })?;
    let places: Vec<_> = failures.iter().map(|(number, line)| format!("{} (line {number})", line.step)).collect();
    if places.is_empty() {
        return Ok(());
    }
    let retryable = failures.iter().all(|(_, line)| line.retry_may_help);
    Err(Error { retryable, ..Error::new(format!("the check failed at: {}", places.join(", "))) })
}

fn cells(number: usize, line: &CheckLine) -> Vec<Cell> {
    let text = |text: &str| Cell::Text(text.to_owned());
    let hint = line.hint.as_deref().map_or(Cell::Null, text);
    vec![Cell::Number(number.to_string()), text(&line.step), text(line.status.name()), text(&line.detail), hint]
}

/// Details are too long for aligned columns.
fn write_for_reading(number: usize, lines: &[CheckLine]) -> io::Result<()> {
    let mut out = stdout().lock();
    writeln!(out, "Line {number}")?;
    for line in lines {
        writeln!(out, "  {:<8} {:<13} {}", line.status.name(), line.step, line.detail.replace(char::is_control, " "))?;
        if let Some(hint) = &line.hint {
            writeln!(out, "  {:<22} Hint: {}", "", hint.replace(char::is_control, " "))?;
        }
    }
    Ok(())
}
