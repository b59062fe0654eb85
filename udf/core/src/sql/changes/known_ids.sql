SELECT concat_ws(' ', 'id', 0, number) FROM ${ids} SEMI JOIN (FROM ${kafka}.applied WHERE ${is_ours}) USING (scope, id)
