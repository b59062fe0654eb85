SELECT concat_ws(' ', 'row', hash_high, hash_low)
FROM (FROM ${keys} WHERE wants_row = 1) AS given SEMI JOIN ${table} AS stored ON ${same_key}
