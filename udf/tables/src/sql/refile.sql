-- Entries follow their tables to new names. The first statement takes their locks.
UPDATE ${kafka}.tables SET last_run = moved_by FROM ${moves} WHERE table_schema = old_schema AND table_name = old_name;
UPDATE ${kafka}.tables ${refiled};
UPDATE ${kafka}.checkpoints ${refiled};
UPDATE ${kafka}.rejected ${refiled};
UPDATE ${kafka}.runs ${refiled};
UPDATE ${kafka}.held ${refiled};
UPDATE ${kafka}.applied ${refiled};
INSERT INTO ${kafka}.rejected BY NAME
SELECT rejected.* REPLACE (new_schema AS table_schema, new_name AS table_name)
FROM ${kafka}.rejected JOIN kafka_run_rows(getvariable('kafka_run'), 'heir') ON table_schema = old_schema AND table_name = old_name;

