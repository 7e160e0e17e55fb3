import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;

/** Checks pgJDBC against the keyspace that conftest.py makes. */
public class Jdbc {
    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            metadata(connection.getMetaData());
            values(connection);
            streaming(connection);
        }
    }

    static void expect(Object got, Object want) {
        if (!String.valueOf(got).equals(String.valueOf(want))) {
            throw new AssertionError("got " + got + ", want " + want);
        }
    }

    static List<String> rows(ResultSet result, String... columns) throws SQLException {
        List<String> rows = new ArrayList<>();
        while (result.next()) {
            StringJoiner row = new StringJoiner(" ");
            for (String column : columns) {
                row.add(result.getString(column));
            }
            rows.add(row.toString());
        }
        return rows;
    }

    static void metadata(DatabaseMetaData meta) throws SQLException {
        expect(meta.getDatabaseMajorVersion(), 15);
        expect(rows(meta.getCatalogs(), "TABLE_CAT"), "[manto]");
        expect(rows(meta.getSchemas(null, "sho%"), "TABLE_SCHEM"), "[shop]");
        expect(rows(meta.getTables(null, "shop", "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE", "REMARKS"),
                "[line_items TABLE null, orders TABLE one row an order, spending VIEW null]");
        expect(rows(meta.getColumns(null, "shop", "line\\_items", "%"), "COLUMN_NAME", "TYPE_NAME", "IS_NULLABLE"),
                "[k int4 NO, name text YES, price float8 YES, day date YES, data bytea YES]");
        expect(rows(meta.getColumns(null, "shop", "orders", "tags"), "DATA_TYPE"), List.of(Types.ARRAY));
        expect(rows(meta.getPrimaryKeys(null, "shop", "orders"), "COLUMN_NAME", "KEY_SEQ"), "[customer 1, placed 2]");
        expect(rows(meta.getIndexInfo(null, "shop", "orders", false, true), "INDEX_NAME", "COLUMN_NAME"),
                "[orders_pkey customer, orders_pkey placed, by_note note]");
        expect(rows(meta.getBestRowIdentifier(null, "shop", "line_items", 0, true), "COLUMN_NAME"), "[k]");
        expect(rows(meta.getTypeInfo(), "TYPE_NAME").contains("timestamptz"), true);
        expect(rows(meta.getTablePrivileges(null, "shop", "orders"), "PRIVILEGE").contains("SELECT"), true);
        expect(rows(meta.getImportedKeys(null, "shop", "orders")), "[]");
        expect(rows(meta.getExportedKeys(null, "shop", "orders")), "[]");
        expect(rows(meta.getProcedures(null, "shop", "%")), "[]");
        expect(rows(meta.getFunctions(null, "shop", "%")), "[]");
        expect(rows(meta.getUDTs(null, "shop", "%", null)), "[]");
        expect(meta.getSQLKeywords().contains("ilike"), true);
        expect(meta.getMaxColumnNameLength() > 0, true);
        expect(meta.getConnection().getTransactionIsolation(), Connection.TRANSACTION_READ_COMMITTED);
    }

    /** After five runs of a statement the driver names it and asks for binary results. */
    static void values(Connection connection) throws SQLException {
        UUID id = UUID.randomUUID();
        Instant placed = Instant.parse("2030-01-02T03:04:05.006Z");
        String columns = "customer, placed, id, total, paid, tags, note";
        try (PreparedStatement insert = connection.prepareStatement("INSERT INTO shop.orders (" + columns + ") VALUES (?, ?, ?, ?, ?, ?, ?)");
                PreparedStatement select = connection.prepareStatement("SELECT " + columns + " FROM shop.orders WHERE customer >= ? ORDER BY 1")) {
            for (int customer = 100; customer < 110; customer++) {
                insert.setInt(1, customer);
                insert.setTimestamp(2, Timestamp.from(placed));
                insert.setObject(3, id);
                insert.setBigDecimal(4, new BigDecimal("-12345.67"));
                insert.setBoolean(5, true);
                insert.setArray(6, connection.createArrayOf("text", new String[] {"a", "b c"}));
                insert.setNull(7, Types.VARCHAR);
                insert.addBatch();
            }
            expect(Arrays.stream(insert.executeBatch()).sum(), 10);
            for (int customer = 100; customer < 110; customer++) {
                select.setInt(1, customer);
                ResultSet row = select.executeQuery();
                row.next();
                expect(List.of(row.getInt(1), row.getTimestamp(2).toInstant(), row.getObject(3), row.getBigDecimal(4), row.getBoolean(5)),
                        List.of(customer, placed, id, "-12345.67", true));
                expect(Arrays.asList((Object[]) row.getArray(6).getArray()), "[a, b c]");
                expect(row.getString(7), null);
                expect(row.getMetaData().getColumnTypeName(4), "numeric");
            }
        }
    }

    static void streaming(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        connection.setReadOnly(true);
        connection.setSchema("shop");
        expect(connection.getSchema(), "shop");
        try (Statement statement = connection.createStatement()) {
            statement.setFetchSize(100);
            ResultSet endless = statement.executeQuery("SELECT * FROM range(1000000000000)");
            for (long i = 0; i < 1000; i++) {
                endless.next();
                expect(endless.getLong(1), i);
            }
            statement.setQueryTimeout(1);
            statement.executeQuery("SELECT count(*) FROM range(1000000000000) AS r(i) WHERE i % 7 = 9");
            throw new AssertionError("the query did not time out");
        } catch (SQLException cancelled) {
            expect(cancelled.getSQLState(), "57014");
        }
        connection.rollback();
        expect(connection.isValid(5), true);
    }
}
