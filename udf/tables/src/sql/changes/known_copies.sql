SELECT concat_ws(' ', 'copies', given.hash_high, given.hash_low, count(*))
FROM (SELECT DISTINCT * FROM ${keys}) AS given JOIN ${table} AS stored ON ${same_key}
GROUP BY given.hash_high, given.hash_low
