"""Each product's records for the model's transactions. Libraries of other people write the Avro, JSON and XML."""

from tests.cdc.writers import baidu, dbvisit, debezium, goldengate, ibm

WRITERS = {
    "baidu_dts": baidu.Baidu,
    "dbvisit-rows-avro": dbvisit.AvroRows,
    "dbvisit-rows-json": dbvisit.JsonRows,
    "dbvisit-sets-avro": dbvisit.AvroSets,
    "dbvisit-sets-json": dbvisit.JsonSets,
    "debezium-avro": debezium.Avro,
    "debezium-json": debezium.Json,
    "debezium-schemaless": debezium.Schemaless,
    "goldengate-json": goldengate.Json,
    "goldengate-json-tx": goldengate.JsonTransactions,
    "goldengate-json_row": goldengate.JsonRow,
    "goldengate-avro_op": goldengate.AvroOp,
    "goldengate-avro_op-wrapped-tx": goldengate.WrappedAvroOp,
    "goldengate-avro_row": goldengate.AvroRow,
    "goldengate-avro_row-wrapped": goldengate.WrappedAvroRow,
    "goldengate-xml": goldengate.Xml,
    "goldengate-delimitedtext": goldengate.Delimited,
    "goldengate-connect-op": goldengate.ConnectOp,
    "goldengate-connect-row": goldengate.ConnectRow,
    "ibm_cdc-plain-avro": ibm.PlainAvro,
    "ibm_cdc-plain-json": ibm.PlainJson,
    "ibm_cdc-multi-row-avro": ibm.MultiRowAvro,
    "ibm_cdc-multi-row-json": ibm.MultiRowJson,
    "ibm_cdc-single-row-avro": ibm.SingleRowAvro,
    "ibm_cdc-single-row-json": ibm.SingleRowJson,
    "upsert": ibm.Upsert,
}
