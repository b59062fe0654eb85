SET VARIABLE kafka_query = kafka_step('reset', getvariable('kafka_run'), '');
