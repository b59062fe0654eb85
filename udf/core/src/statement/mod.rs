//! Exasol's statements.
