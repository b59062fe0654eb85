SELECT concat_ws(
    ' ', 'recorded', hash_high, hash_low, sent, serial, stored.partition, coalesce(brought::VARCHAR, '-'),
    coalesce(log::VARCHAR, '-'), high, low, stored.time, digest
)
FROM (SELECT DISTINCT * EXCLUDE (wants_row) FROM ${keys}) AS given JOIN ${positions} AS stored ON ${same_key}
