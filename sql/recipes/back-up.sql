-- Copies the tables, with their checkpoints, into a new file.
--
--   kafka-import run shop.duckdb sql/recipes/back-up.sql --set file=monday.duckdb

ATTACH getvariable('file') AS backup;
COPY FROM DATABASE shop TO backup;
