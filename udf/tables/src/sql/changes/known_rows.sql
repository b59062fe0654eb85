SELECT concat_ws(' ', 'row', ${place}, number) FROM ${keys} AS given SEMI JOIN ${table} AS stored ON ${same_key}
