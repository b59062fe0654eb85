-- Fills a new database from a backup. Each import then takes the records that have come since the backup.
--
--   kafka-import run shop.duckdb sql/recipes/restore.sql --set file=monday.duckdb

ATTACH getvariable('file') AS backup (READ_ONLY);
COPY FROM DATABASE backup TO shop;
