DELETE FROM ${kafka}.held WHERE ${is_ours};
INSERT INTO ${kafka}.held BY NAME SELECT * EXCLUDE (field, error) FROM kafka_run_rows(getvariable('kafka_run'), 'held');

DELETE FROM ${kafka}.applied WHERE ${is_ours} AND list_contains(${forgotten}, ${scope});
${new_ids}DELETE FROM ${kafka}.applied WHERE ${is_ours} AND applied_at_ms <= ${expired};

