-- A row that was changed after the truncate may have come first. This is `Truncate::spares`.
DELETE FROM ${table} AS stored WHERE NOT EXISTS (
    FROM (
        SELECT
            *,
            log = ${log} AND (high, low) > (${high}, ${low}) AND time >= ${time}
                OR log <> 0 AND log <> ${log} AND time > nullif(${time}, 0) AS is_after,
            log = ${log} AND (high, low) < (${high}, ${low}) AND time <= ${time}
                OR log <> 0 AND log <> ${log} AND nullif(time, 0) < ${time} AS is_before
        FROM ${positions}
    ) AS given
    WHERE ${same_key} AND (
        given.is_after
        OR given.partition <> ${partition} AND given.sent > ${sent} AND (given.brought IS NOT NULL OR given.is_before IS NOT TRUE)
    )
);
