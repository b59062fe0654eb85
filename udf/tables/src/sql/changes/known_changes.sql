SELECT concat_ws(' ', 'sent', hash_high, hash_low, identity_high, identity_low, run, instance)
FROM (SELECT DISTINCT * FROM ${identities}) JOIN ${positions} USING (identity_high, identity_low)
