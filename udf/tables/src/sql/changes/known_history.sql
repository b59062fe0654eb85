-- Rows from before identities were kept count as one run of their own.
SELECT concat_ws(' ', 'sent', given.hash_high, given.hash_low, given.hash_high, given.hash_low, 18446744073709551615, stored.rowid)
FROM ${changes} AS given JOIN ${table} AS stored ON ${same_change}
