import com.fasterxml.jackson.databind.ObjectMapper;
import java.math.BigDecimal;
import java.net.URI;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.*;
import org.apache.avro.Conversions;
import org.apache.avro.Schema;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.generic.*;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.internals.BuiltInPartitioner;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.json.JsonConverter;

/** Prints what Java reads, a line for each committed record: SERVERS REGISTRY TOPIC=FORMAT... */
public class Witness {
    static final ObjectMapper JSON = new ObjectMapper();

    public static void main(String[] arguments) throws Exception {
        var out = new java.io.PrintStream(System.out, true, "UTF-8");
        Map<String, Object> settings = Map.of("bootstrap.servers", arguments[0], "isolation.level", "read_committed");
        try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            for (String wanted : Arrays.copyOfRange(arguments, 2, arguments.length)) {
                String topic = wanted.split("=")[0], format = wanted.split("=")[1];
                var parts = consumer.partitionsFor(topic).stream().map(each -> new TopicPartition(topic, each.partition())).toList();
                consumer.assign(parts);
                consumer.seekToBeginning(parts);
                var ends = consumer.endOffsets(parts);
                while (parts.stream().anyMatch(part -> consumer.position(part) < ends.get(part))) {
                    for (var record : consumer.poll(Duration.ofMillis(100))) {
                        var line = new HashMap<String, Object>(Map.of("topic", topic, "partition", record.partition()));
                        if (record.key() != null) {
                            line.put("own_partition", BuiltInPartitioner.partitionForKey(record.key(), parts.size()));
                        }
                        line.put("value", plain(switch (format) {
                            case "avro" -> avro(arguments[1], record.value());
                            case "connect-json" -> connect(topic, record.value());
                            default -> new String(record.value(), "UTF-8");
                        }));
                        out.println(JSON.writeValueAsString(line));
                    }
                }
            }
        }
    }

    static Object avro(String registry, byte[] bytes) throws Exception {
        var address = URI.create(registry + "/schemas/ids/" + ByteBuffer.wrap(bytes).getInt(1)).toURL();
        var schema = new Schema.Parser().parse(JSON.readTree(address.openStream()).get("schema").asText());
        var model = new GenericData();
        model.addLogicalTypeConversion(new Conversions.DecimalConversion());
        model.addLogicalTypeConversion(new Conversions.UUIDConversion());
        for (Class<?> conversion : TimeConversions.class.getClasses()) {
            model.addLogicalTypeConversion((org.apache.avro.Conversion<?>) conversion.getConstructor().newInstance());
        }
        var decoder = DecoderFactory.get().binaryDecoder(bytes, 5, bytes.length - 5, null);
        return new GenericDatumReader<>(schema, schema, model).read(null, decoder);
    }

    static Object connect(String topic, byte[] bytes) {
        try (var converter = new JsonConverter()) {
            converter.configure(Map.of(), false);
            return converter.toConnectData(topic, bytes).value();
        }
    }

    /** Each value without parts as Java's own text for it. */
    static Object plain(Object value) {
        var members = new HashMap<String, Object>();
        if (value instanceof GenericRecord record) {
            record.getSchema().getFields().forEach(field -> members.put(field.name(), plain(record.get(field.pos()))));
        } else if (value instanceof Struct struct) {
            struct.schema().fields().forEach(field -> members.put(field.name(), plain(struct.get(field))));
        } else if (value instanceof Map<?, ?> map) {
            map.forEach((key, each) -> members.put(key.toString(), plain(each)));
        } else if (value instanceof List<?> list) {
            return list.stream().map(Witness::plain).toList();
        } else if (value instanceof ByteBuffer bytes) {
            return HexFormat.of().formatHex(bytes.array(), bytes.position(), bytes.limit());
        } else if (value instanceof byte[] bytes) {
            return HexFormat.of().formatHex(bytes);
        } else if (value instanceof BigDecimal number) {
            return number.toPlainString();
        } else if (value instanceof Date date) {
            return date.toInstant().toString();
        } else {
            return value == null ? null : value.toString();
        }
        return members;
    }
}
