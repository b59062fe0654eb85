CREATE OR REPLACE TABLE ${positions} AS
FROM (FROM ${positions} QUALIFY row_number() OVER (PARTITION BY ${key}, is_snapshot ORDER BY major DESC, minor DESC) = 1)
ORDER BY major;
