import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.*;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.*;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.*;
import org.apache.iceberg.deletes.PositionDelete;
import org.apache.iceberg.expressions.*;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.rest.RESTCatalog;
import org.apache.iceberg.types.*;
import org.apache.iceberg.util.*;

/** Another engine, on Iceberg's Java library. Each line that it reads is a request in JSON, and gets one as its answer. */
public class Engine {
  static final ObjectMapper JSON = new ObjectMapper();
  static final Configuration HADOOP = new Configuration();
  static final Map<JsonNode, RESTCatalog> CATALOGS = new HashMap<>();

  public static void main(String[] arguments) throws Exception {
    var answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    System.setOut(System.err);
    for (String line; (line = requests.readLine()) != null; ) {
      try {
        answers.println(JSON.writeValueAsString(Map.of("answer", answer(JSON.readTree(line)))));
      } catch (Exception | AssertionError error) {
        var trace = new StringWriter();
        error.printStackTrace(new PrintWriter(trace));
        answers.println(JSON.writeValueAsString(Map.of("error", trace.toString())));
      }
    }
    System.exit(0);
  }

  @SuppressWarnings("unchecked")
  static Object answer(JsonNode request) throws Exception {
    var name = request.get("table").asText();
    var catalog = request.get("catalog").isNull() ? null : CATALOGS.computeIfAbsent(request.get("catalog"), given -> {
      var opened = new RESTCatalog();
      opened.initialize("tests", JSON.convertValue(given, Map.class));
      return opened;
    });
    if (request.get("do").asText().equals("create")) {
      var schema = SchemaParser.fromJson(request.get("schema"));
      var spec = PartitionSpecParser.fromJson(schema, request.get("spec"));
      Map<String, String> properties = JSON.convertValue(request.get("properties"), Map.class);
      if (catalog == null) new HadoopTables(HADOOP).create(schema, spec, properties, name);
      else catalog.createTable(TableIdentifier.parse(name), schema, spec, properties);
      return true;
    }
    if (catalog != null) return act(catalog.loadTable(TableIdentifier.parse(name)), request);
    if (!name.startsWith("s3:")) return act(new HadoopTables(HADOOP).load(name), request);
    var store = new org.apache.iceberg.aws.s3.S3FileIO();
    try (store) {
      store.initialize(JSON.convertValue(request.get("store"), Map.class));
      return act(new BaseTable(new StaticTableOperations(name, store), name), request);
    }
  }

  static Object act(Table table, JsonNode request) throws Exception {
    var column = request.path("column").asText();
    var snapshot = request.path("snapshot").asLong();
    switch (request.get("do").asText()) {
      case "read" -> {
        var scan = request.has("snapshot") ? IcebergGenerics.read(table).useSnapshot(snapshot) : IcebergGenerics.read(table);
        var rows = new ArrayList<>();
        try (var records = scan.build()) {
          records.forEach(record -> rows.add(plain(record)));
        }
        return rows;
      }
      case "audit" -> {
        return audit(table);
      }
      case "compact" -> compact(table);
      case "rewrite-manifests" -> table.rewriteManifests().clusterBy(file -> 0).commit();
      case "expire" -> table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(request.get("keep").asInt()).commit();
      case "roll-back" -> table.manageSnapshots().rollbackTo(snapshot).commit();
      case "tag" -> table.manageSnapshots().createTag("kept", snapshot).commit();
      case "touch" -> table.newAppend().commit();
      case "empty" -> table.newDelete().deleteFromRowFilter(Expressions.alwaysTrue()).commit();
      case "hide" -> hide(table, column, request.get("value").asLong());
      case "rename" -> table.updateSchema().renameColumn(column, request.get("to").asText()).commit();
      case "drop" -> table.updateSchema().deleteColumn(column).commit();
      case "add" -> table.updateSchema().addColumn(column, Types.fromPrimitiveString(request.get("type").asText())).commit();
      case "bucket" -> table.updateSpec().addField(Expressions.bucket(column, 2)).commit();
      default -> throw new IllegalArgumentException(request.toString());
    }
    return true;
  }

  static List<FileScanTask> tasks(TableScan scan) throws IOException {
    var tasks = new ArrayList<FileScanTask>();
    try (var planned = scan.planFiles()) {
      planned.forEach(tasks::add);
    }
    return tasks;
  }

  static List<Record> rowsOf(Table table, DataFile file) throws IOException {
    var rows = new ArrayList<Record>();
    var reader = Parquet.read(table.io().newInputFile(file)).project(table.schema());
    try (var records = reader.createReaderFunc(type -> GenericParquetReaders.buildReader(table.schema(), type)).<Record>build()) {
      records.forEach(rows::add);
    }
    return rows;
  }

  /** Each row is in the partition that Java gives it, and a search for any of its values finds its file. */
  static int audit(Table table) throws IOException {
    var schema = table.schema();
    var found = new HashMap<String, Set<String>>();
    int searches = 0;
    for (var task : tasks(table.newScan())) {
      var file = task.file();
      var rows = rowsOf(table, file);
      if (rows.size() != file.recordCount()) throw new AssertionError("the count of " + file);
      for (var record : rows) {
        var row = new InternalRecordWrapper(schema.asStruct()).wrap(record);
        var key = new PartitionKey(task.spec(), schema);
        key.partition(row);
        if (!task.spec().partitionToPath(key).equals(task.spec().partitionToPath(file.partition()))) {
          throw new AssertionError(key + " is in " + file.partition());
        }
        for (var field : TypeUtil.indexById(schema.asStruct()).values()) {
          var accessor = schema.accessorForField(field.fieldId());
          if (accessor == null || !field.type().isPrimitiveType() || field.type() == Types.UUIDType.get()) continue;
          var value = accessor.get(row);
          var name = schema.findColumnName(field.fieldId());
          Expression search = value == null ? Expressions.isNull(name)
              : NaNUtil.isNaN(value) ? Expressions.isNaN(name) : Expressions.equal(name, value);
          var label = name + "=" + plain(value);
          if (!found.containsKey(label)) {
            found.put(label, new HashSet<>());
            for (var hit : tasks(table.newScan().filter(search))) found.get(label).add(hit.file().location());
            searches++;
          }
          if (!found.get(label).contains(file.location())) throw new AssertionError(search + " misses " + file);
        }
      }
    }
    return searches;
  }

  /** One file for each partition, as Spark's rewrite_data_files leaves them. */
  static void compact(Table table) throws IOException {
    var start = table.currentSnapshot();
    var rewrite = table.newRewrite().validateFromSnapshot(start.snapshotId()).dataSequenceNumber(start.sequenceNumber());
    var groups = new HashMap<String, List<FileScanTask>>();
    for (var task : tasks(table.newScan())) {
      groups.computeIfAbsent(task.spec().partitionToPath(task.partition()), path -> new ArrayList<>()).add(task);
    }
    for (var group : groups.values()) {
      var output = table.io().newOutputFile(table.location() + "/data/java-" + UUID.randomUUID() + ".parquet");
      var writer = Parquet.writeData(output).forTable(table).withSpec(group.get(0).spec()).withPartition(group.get(0).partition())
          .createWriterFunc(GenericParquetWriter::create).<Record>build();
      try (writer) {
        for (var task : group) {
          rowsOf(table, task.file()).forEach(writer::write);
          rewrite.deleteFile(task.file());
        }
      }
      rewrite.addFile(writer.toDataFile());
    }
    rewrite.commit();
  }

  /** Deletes a row with a delete file, and leaves its data file as it is. */
  static void hide(Table table, String column, long value) throws IOException {
    for (var task : tasks(table.newScan().filter(Expressions.equal(column, value)))) {
      int place = rowsOf(table, task.file()).stream().map(row -> row.getField(column)).toList().indexOf(value);
      if (place < 0) continue;
      var output = table.io().newOutputFile(table.location() + "/data/java-" + UUID.randomUUID() + ".parquet");
      var writer = Parquet.writeDeletes(output).withSpec(task.spec()).withPartition(task.partition()).<Record>buildPositionWriter();
      try (writer) {
        writer.write(PositionDelete.<Record>create().set(task.file().location(), place));
      }
      table.newRowDelta().addDeletes(writer.toDeleteFile()).commit();
    }
  }

  /** As `plain` in table.py has it. */
  static Object plain(Object value) {
    if (value instanceof Record record) {
      var fields = new LinkedHashMap<String, Object>();
      record.struct().fields().forEach(field -> fields.put(field.name(), plain(record.getField(field.name()))));
      return fields;
    }
    if (value instanceof List<?> list) return list.stream().map(Engine::plain).toList();
    if (value instanceof Map<?, ?> map) {
      return map.entrySet().stream().map(pair -> Arrays.asList(plain(pair.getKey()), plain(pair.getValue()))).toList();
    }
    if (value instanceof ByteBuffer bytes) return plain(ByteBuffers.toByteArray(bytes));
    if (value instanceof byte[] bytes) return HexFormat.of().formatHex(bytes);
    if (value instanceof BigDecimal decimal) return decimal.toPlainString();
    if (value instanceof Float || value instanceof Double) return "bits " + Double.doubleToLongBits(((Number) value).doubleValue());
    if (value instanceof LocalDate date) return date.toString();
    if (value instanceof LocalTime time) return "time " + DateTimeUtil.microsFromTime(time);
    if (value instanceof LocalDateTime time) return "local " + DateTimeUtil.microsFromTimestamp(time);
    if (value instanceof OffsetDateTime time) return "instant " + DateTimeUtil.microsFromTimestamptz(time);
    return value instanceof UUID ? value.toString() : value;
  }
}
