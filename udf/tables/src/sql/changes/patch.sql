-- A column that no change sent takes its value from the row as it stands.
CREATE OR REPLACE TEMPORARY TABLE _kafka_patched AS SELECT ${values} FROM ${rows} AS given JOIN ${table} AS stored ON ${same_key};
