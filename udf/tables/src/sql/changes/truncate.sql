-- A row that was changed after the truncate may have come first, through another partition.
DELETE FROM ${table} AS stored WHERE NOT EXISTS (
    FROM ${positions} AS given WHERE ${same_key} AND (major, minor) > (${major}::UHUGEINT, ${minor}::UHUGEINT)
);
