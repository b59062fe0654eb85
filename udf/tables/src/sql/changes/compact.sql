CREATE OR REPLACE TABLE ${positions} AS
FROM ${positions} QUALIFY row_number() OVER (PARTITION BY ${key}, log IS NULL ORDER BY serial DESC) = 1;
