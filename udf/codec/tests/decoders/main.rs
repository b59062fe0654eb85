//! Seeded property tests: each decoder agrees with an independent reader, and bad input leaves no trace.

mod avro;
mod avro_samples;
mod cells;
mod csv;
mod json;
mod json_samples;
mod protobuf;
mod protobuf_samples;
mod random;
mod run_cases;
mod run_writers;
mod runs;
mod table;
mod twins;
