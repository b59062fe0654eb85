DELETE FROM ${table} WHERE rowid IN (
    SELECT stored.rowid FROM ${table} AS stored JOIN ${keys} AS given ON ${same_key}
    QUALIFY row_number() OVER (PARTITION BY ${key}) <= given.copies
);
