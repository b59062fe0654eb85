DELETE FROM ${table} WHERE ${column} < cast_to_type(${cutoff}, ${column});
