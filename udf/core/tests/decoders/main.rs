//! Seeded property tests: each decoder agrees with an independent reader, and bad input leaves no trace.

mod avro;
mod avro_samples;
mod cells;
mod random;
mod table;
