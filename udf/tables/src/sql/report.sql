FROM kafka_run_rows(getvariable('kafka_run'), ${report});
