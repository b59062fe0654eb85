-- DuckDB numbers the rows of an open transaction from here on.
SELECT list(hash(*COLUMNS(*))) FROM (FROM ${table} WHERE rowid >= 36028797018960000 LIMIT 32)
