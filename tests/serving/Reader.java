import java.math.BigDecimal;
import java.sql.*;
import java.util.*;

/** What a JDBC user does, with one line of output for each. Its arguments are the URL and the password. */
public class Reader {
    static void show(String label, ResultSet rows, String... columns) throws SQLException {
        List<String> found = new ArrayList<>();
        while (rows.next()) {
            List<String> cells = new ArrayList<>();
            for (String column : columns) cells.add(String.valueOf(rows.getObject(column)));
            found.add(String.join(" ", cells));
        }
        System.out.println(label + ": " + String.join("; ", found));
    }

    public static void main(String[] arguments) throws Exception {
        Connection connection = DriverManager.getConnection(arguments[0], "anyone", arguments[1]);
        DatabaseMetaData meta = connection.getMetaData();
        show("tables", meta.getTables(null, null, "%", new String[] {"TABLE", "VIEW"}), "TABLE_SCHEM", "TABLE_NAME", "TABLE_TYPE");
        show("columns", meta.getColumns(null, "main", "orders", "%"), "COLUMN_NAME", "TYPE_NAME", "IS_NULLABLE");
        show("price", meta.getColumns(null, "main", "orders", "price"), "COLUMN_SIZE", "DECIMAL_DIGITS");
        show("key", meta.getPrimaryKeys(null, "main", "orders"), "COLUMN_NAME", "KEY_SEQ");
        show("schemas", meta.getSchemas(), "TABLE_SCHEM");
        show("catalogs", meta.getCatalogs(), "TABLE_CAT");
        connection.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
        System.out.println("isolation: " + (connection.getTransactionIsolation() == Connection.TRANSACTION_REPEATABLE_READ));
        connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
        show("zone", connection.createStatement().executeQuery("SELECT hour(TIMESTAMPTZ '2026-01-01 00:00:00+00') AS h"), "h");

        PreparedStatement one = connection.prepareStatement("FROM orders WHERE id = ? AND price = ? AND placed = ? AND item = ?");
        // From the fifth time on, the driver keeps the statement and asks for binary results.
        for (int time = 0; time < 8; time++) {
            one.setInt(1, 3);
            one.setBigDecimal(2, new BigDecimal("3.75"));
            one.setTimestamp(3, Timestamp.valueOf("2026-01-01 03:00:00"));
            one.setString(4, "item 3");
            show("row", one.executeQuery(), "id", "price", "placed", "address");
        }
        ResultSet tags = one.executeQuery();
        tags.next();
        System.out.println("tags: " + Arrays.toString((Object[]) tags.getArray("tags").getArray()));
        PreparedStatement unsent = connection.prepareStatement("SELECT price FROM orders WHERE id = ?");
        System.out.println("described: " + unsent.getParameterMetaData().getParameterTypeName(1) + " " + unsent.getMetaData().getScale(1));

        connection.setAutoCommit(false);
        Statement endless = connection.createStatement();
        endless.setFetchSize(1000);
        ResultSet numbers = endless.executeQuery("FROM range(1000000000000000)");
        long sum = 0;
        for (int row = 0; row < 10_000 && numbers.next(); row++) sum += numbers.getLong(1);
        System.out.println("streamed: " + sum);
        connection.rollback();
        connection.setAutoCommit(true);

        Statement slow = connection.createStatement();
        slow.setQueryTimeout(1);
        for (String sql : List.of("SELECT max(hash(range)) FROM range(1000000000000000)", "DELETE FROM orders")) {
            try {
                slow.execute(sql);
            } catch (SQLException error) {
                System.out.println("error: " + error.getSQLState());
            }
        }
        System.out.println("valid: " + connection.isValid(60));
    }
}
