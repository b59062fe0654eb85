//! Statements and portals: the extended protocol, and the simple one in its terms.

use std::cell::RefCell;
use std::rc::Rc;

use pgwire::messages::PgWireBackendMessage as Backend;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete, PortalSuspended,
    TARGET_TYPE_BYTE_STATEMENT,
};
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};

use super::Session;
use crate::duckdb::Argument;
use crate::readers::command::Command;
use crate::readers::error::{Result, SqlError, state};
use crate::readers::portal::{Column, Formats, Portal, description};
use crate::readers::types::Type;
use crate::readers::{binary, text};

const MOST_STATEMENTS: usize = 1024;
const MOST_STATEMENT_BYTES: usize = 16 << 20;
const MOST_PORTALS: usize = 16;

pub(super) struct Prepared {
    command: Command,
    bytes: usize,
    /// As the client has named them, or has been told. 0 if neither.
    parameters: RefCell<Vec<u32>>,
    /// What the client was last told, and may rely on.
    described: RefCell<Option<Vec<Column>>>,
}

/// A statement with its parameters' values.
pub(super) struct Bound<'a> {
    statement: Rc<Prepared>,
    formats: Formats,
    /// Of a query, and of a cursor until its `DECLARE` is executed.
    result: Option<Portal<'a>>,
}

impl Prepared {
    fn new(command: Command, bytes: usize, mut parameters: Vec<u32>) -> Rc<Self> {
        if let Command::Query(query) | Command::Declare { query, .. } = &command {
            parameters.resize(query.parameters.len().max(parameters.len()), 0);
        }
        Rc::new(Self { command, bytes, parameters: parameters.into(), described: None.into() })
    }

    fn parameter_type(&self, place: usize) -> Type {
        let unnamed = match &self.command {
            Command::Query(query) | Command::Declare { query, .. } => query.parameters.get(place).copied(),
            _ => None,
        };
        Type::with_oid(self.parameters.borrow()[place]).or(unnamed).unwrap_or(Type::TEXT)
    }
}

impl<'a> Bound<'a> {
    pub(super) fn portal(&mut self) -> Option<&mut Portal<'a>> {
        self.result.as_mut()
    }
}

impl<'a> Session<'a> {
    pub(super) fn simple_query(&mut self, sql: &str) -> Result<()> {
        for command in self.commands(sql)? {
            self.open("", Prepared::new(command, 0, Vec::new()), &[], Formats::default())?;
            if let Some(columns) = self.columns_of("")? {
                self.socket.queue(description(&columns, &Formats::default()))?;
            }
            self.run("", None)?;
        }
        Ok(())
    }

    pub(super) fn parse(&mut self, parse: Parse) -> Result<()> {
        let name = parse.name.unwrap_or_default();
        self.statements.remove(&name);
        let Ok([command]) = <[Command; 1]>::try_from(self.commands(&parse.query)?) else {
            return Err(SqlError::new(state::SYNTAX_ERROR, "a prepared statement can be only one statement"));
        };
        let statement = Prepared::new(command, name.len() + parse.query.len(), parse.type_oids);
        let bytes =
            self.statements.values().chain([&statement]).map(|each| each.bytes + 8 * each.parameters.borrow().len());
        if self.statements.len() >= MOST_STATEMENTS || bytes.sum::<usize>() > MOST_STATEMENT_BYTES {
            let limits =
                format!("{MOST_STATEMENTS} prepared statements, of {} MiB together", MOST_STATEMENT_BYTES >> 20);
            return Err(SqlError::new(state::PROGRAM_LIMIT_EXCEEDED, format!("a reader has at most {limits}")));
        }
        self.statements.insert(name, statement);
        self.socket.queue(Backend::ParseComplete(ParseComplete::new()))
    }

    pub(super) fn bind(&mut self, bind: Bind) -> Result<()> {
        let (statement, formats) = (self.statement(bind.statement_name)?, Formats(bind.parameter_format_codes));
        let wanted = statement.parameters.borrow().len();
        if bind.parameters.len() != wanted {
            return Err(SqlError::new(
                state::PROTOCOL_VIOLATION,
                format!("the statement takes {wanted} parameters, and got {}", bind.parameters.len()),
            ));
        }
        let argument = |(place, bytes): (usize, &Option<bytes::Bytes>)| {
            let ty = statement.parameter_type(place);
            let is_known =
                matches!(statement.parameters.borrow()[place], oid if oid == 0 || Type::with_oid(oid).is_some());
            let read = |bytes: &bytes::Bytes| match formats.is_binary(place) {
                true => binary::decode(bytes, ty).filter(|_| is_known),
                false => str::from_utf8(bytes).ok().map(str::to_owned),
            };
            let unreadable = || {
                SqlError::new(
                    state::INVALID_BINARY_REPRESENTATION,
                    format!("parameter ${} cannot be read as its type", place + 1),
                )
            };
            text::argument(bytes.as_ref().map(|bytes| read(bytes).ok_or_else(unreadable)).transpose()?, ty)
        };
        let arguments = bind.parameters.iter().enumerate().map(argument).collect::<Result<Vec<_>>>()?;
        self.open(
            &bind.portal_name.unwrap_or_default(),
            statement,
            &arguments,
            Formats(bind.result_column_format_codes),
        )?;
        self.socket.queue(Backend::BindComplete(BindComplete::new()))
    }

    pub(super) fn describe(&mut self, describe: Describe) -> Result<()> {
        let (columns, formats) = if describe.target_type == TARGET_TYPE_BYTE_STATEMENT {
            (self.describe_statement(&*self.statement(describe.name)?)?, Formats::default())
        } else {
            let name = describe.name.unwrap_or_default();
            (self.columns_of(&name)?, self.bound(&name)?.formats.clone())
        };
        self.socket.queue(columns.map_or(Backend::NoData(NoData::new()), |columns| description(&columns, &formats)))
    }

    /// Sends its parameters' types, and gives its columns.
    fn describe_statement(&mut self, statement: &Prepared) -> Result<Option<Vec<Column>>> {
        if let Command::Query(query) = &statement.command
            && statement.parameters.borrow().contains(&0)
        {
            let _reading = self.admit(query)?;
            // Where DuckDB cannot tell, a parameter is text.
            for (number, ty) in self.connection.parameter_types(&query.sql).unwrap_or_default() {
                let mut oids = statement.parameters.borrow_mut();
                let unnamed = number.parse::<usize>().ok().and_then(|number| oids.get_mut(number.checked_sub(1)?));
                if let Some(oid @ 0) = unnamed.filter(|_| Type::of(&ty) != Type::TEXT) {
                    *oid = Type::of(&ty).oid();
                }
            }
        }
        let oids = statement.parameters.borrow().clone();
        let types: Vec<_> = (0..oids.len()).map(|place| statement.parameter_type(place)).collect();
        let nulls = types.iter().map(|ty| text::argument(None, *ty)).collect::<Result<Vec<_>>>()?;
        let columns = match &statement.command {
            Command::Fetch { name, .. } => self.columns_of(name)?,
            Command::Declare { .. } => None,
            command => self.start(command, &nulls)?.map(|result| result.columns),
        };
        let oids = oids.into_iter().zip(types).map(|(oid, ty)| if oid == 0 { ty.oid() } else { oid });
        self.socket.queue(Backend::ParameterDescription(ParameterDescription::new(oids.collect())))?;
        statement.described.replace(columns.clone());
        Ok(columns)
    }

    pub(super) fn execute(&mut self, execute: Execute) -> Result<()> {
        self.run(&execute.name.unwrap_or_default(), u64::try_from(execute.max_rows).ok().filter(|most| *most > 0))
    }

    pub(super) fn close(&mut self, close: Close) -> Result<()> {
        let name = close.name.unwrap_or_default();
        match close.target_type {
            TARGET_TYPE_BYTE_STATEMENT => _ = self.statements.remove(&name),
            _ => _ = self.portals.remove(&name),
        }
        self.socket.queue(Backend::CloseComplete(CloseComplete::new()))
    }

    fn statement(&self, name: Option<String>) -> Result<Rc<Prepared>> {
        let name = name.unwrap_or_default();
        let missing = || {
            SqlError::new(state::INVALID_SQL_STATEMENT_NAME, format!("prepared statement \"{name}\" does not exist"))
        };
        self.statements.get(&name).cloned().ok_or_else(missing)
    }

    fn bound(&mut self, name: &str) -> Result<&mut Bound<'a>> {
        self.portals.get_mut(name).ok_or_else(|| no_cursor(name))
    }

    fn open(&mut self, name: &str, statement: Rc<Prepared>, arguments: &[Argument], formats: Formats) -> Result<()> {
        self.portals.remove(name);
        if self.portals.len() >= MOST_PORTALS && !name.is_empty() {
            return Err(too_many_cursors());
        }
        let result = self.start(&statement.command, arguments)?;
        self.portals.insert(name.to_owned(), Bound { statement, formats, result });
        Ok(())
    }

    /// For the client to be told.
    fn columns_of(&mut self, name: &str) -> Result<Option<Vec<Column>>> {
        let statement = self.bound(name)?.statement.clone();
        let source = match &statement.command {
            Command::Fetch { name, .. } => name,
            Command::Declare { name: cursor, .. } if cursor != name => return Ok(None),
            _ => name,
        };
        let columns = self.bound(source)?.result.as_ref().map(|result| result.columns.clone());
        statement.described.replace(columns.clone());
        Ok(columns)
    }

    fn run(&mut self, name: &str, most: Option<u64>) -> Result<()> {
        let Bound { statement, formats, .. } = self.bound(name)?;
        let (statement, formats) = (statement.clone(), formats.clone());
        self.check_block(&statement.command)?;
        let tag = match &statement.command {
            Command::Empty => return self.socket.queue(Backend::EmptyQueryResponse(EmptyQueryResponse::new())),
            Command::Fetch { name, rows } => format!("FETCH {}", self.send(name, &statement, *rows, &formats)?),
            Command::Declare { name: cursor, .. } if cursor != name => {
                let declared = self.portals.remove(name).filter(|_| self.portals.len() < MOST_PORTALS);
                self.portals.insert(cursor.clone(), declared.ok_or_else(too_many_cursors)?);
                "DECLARE CURSOR".to_owned()
            }
            Command::Query(_) | Command::Show(_) | Command::Declare { .. } => {
                match self.send(name, &statement, most, &formats)? {
                    sent if Some(sent) == most => {
                        return self.socket.queue(Backend::PortalSuspended(PortalSuspended::new()));
                    }
                    sent => format!("SELECT {sent}"),
                }
            }
            command => self.apply(command)?.to_owned(),
        };
        self.socket.queue(Backend::CommandComplete(CommandComplete::new(tag)))
    }

    fn send(&mut self, name: &str, statement: &Prepared, most: Option<u64>, formats: &Formats) -> Result<u64> {
        let result = self.portals.get_mut(name).and_then(Bound::portal).ok_or_else(|| no_cursor(name))?;
        // An import may have added a column since. JDBC prepares the statement anew at this very error.
        if statement.described.borrow().as_ref().is_some_and(|described| *described != result.columns) {
            return Err(SqlError::new(state::FEATURE_NOT_SUPPORTED, "cached plan must not change result type")
                .routine("RevalidateCachedQuery"));
        }
        result.send(most, formats, self.socket)
    }
}

fn no_cursor(name: &str) -> SqlError {
    SqlError::new(state::INVALID_CURSOR_NAME, format!("cursor \"{name}\" does not exist"))
}

fn too_many_cursors() -> SqlError {
    SqlError::new(state::PROGRAM_LIMIT_EXCEEDED, format!("a reader has at most {MOST_PORTALS} open cursors"))
}
