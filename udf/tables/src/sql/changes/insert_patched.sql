INSERT INTO ${table} (${columns}) FROM temp.main._kafka_patched;
DROP TABLE temp.main._kafka_patched;
