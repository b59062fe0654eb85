SELECT concat_ws(' ', 'position', ${place}, number, major, minor, is_snapshot) FROM ${keys} JOIN ${positions} USING (${key})
WHERE major >= ${lowest}::UHUGEINT
