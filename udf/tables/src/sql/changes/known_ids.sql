SELECT concat_ws(' ', 'id', 0, number) FROM ${ids} SEMI JOIN (
    SELECT ${scope} AS scope, id FROM ${kafka}.applied WHERE ${is_filed}
) USING (scope, id)
