import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.DefaultProtocolVersion;
import com.datastax.oss.driver.api.core.cql.*;
import com.datastax.oss.driver.api.core.data.CqlDuration;
import com.datastax.oss.driver.api.core.data.CqlVector;
import com.datastax.oss.driver.api.core.servererrors.SyntaxError;
import java.math.BigDecimal;
import java.net.InetSocketAddress;
import java.util.*;
import java.util.concurrent.CompletableFuture;

/** An application on the Java driver. It exits with an error unless every answer is right. */
public class Orders {
  public static void main(String[] args) {
    try (CqlSession session =
        CqlSession.builder().addContactPoint(new InetSocketAddress(args[0], 9042)).withLocalDatacenter("datacenter1").build()) {
      expect(DefaultProtocolVersion.V5, session.getContext().getProtocolVersion());
      createSchema(session);
      writeAndPage(session);
      followSchemaChange(session);
    }
    System.out.println("java: ok");
  }

  static void createSchema(CqlSession session) {
    session.execute("CREATE KEYSPACE java WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 1}");
    ResultSet created = session.execute("CREATE TABLE java.orders (shop text, region int, id int, total decimal, items list<text>,"
        + " wait duration, taste vector<float, 2>, PRIMARY KEY ((shop, region), id))");
    expect(true, created.getExecutionInfo().isSchemaInAgreement());
    expect(2, session.getMetadata().getKeyspace("java").flatMap(k -> k.getTable("orders")).orElseThrow().getPartitionKey().size());
    try {
      session.execute("INSERT java.orders");
      throw new AssertionError("a syntax error was accepted");
    } catch (SyntaxError refusal) {
      expect(true, refusal.getMessage().startsWith("line 1:7"));
    }
  }

  static void writeAndPage(CqlSession session) {
    PreparedStatement insert = session.prepare(
        "INSERT INTO java.orders (shop, region, id, total, items, wait, taste) VALUES (?, ?, ?, ?, ?, ?, ?)");
    expect(List.of(0, 1), insert.getPartitionKeyIndices());
    List<CompletableFuture<AsyncResultSet>> writes = new ArrayList<>();
    for (int id = 0; id < 200; id++) {
      BoundStatement order = insert.bind("café", 1, id, BigDecimal.valueOf(id, 2), List.of("tea"), CqlDuration.from("1h"),
          CqlVector.newInstance(1f, (float) id));
      writes.add(session.executeAsync(order).toCompletableFuture());
    }
    writes.forEach(CompletableFuture::join);
    session.execute(BatchStatement.newInstance(BatchType.LOGGED, insert.bind("café", 1, 200), insert.bind("deli", 2, 0)));

    SimpleStatement select = SimpleStatement.newInstance(
        "SELECT id, total, wait, token(shop, region) FROM orders WHERE shop = :shop AND region = :region",
        Map.<String, Object>of("shop", "café", "region", 1)).setKeyspace("java").setPageSize(30).setTracing(true);
    ResultSet result = session.execute(select);
    expect(false, result.getExecutionInfo().getQueryTrace().getEvents().isEmpty());
    List<Row> rows = result.all();
    expect(201, rows.size());
    expect(new BigDecimal("1.99"), rows.get(199).getBigDecimal("total"));
    expect(CqlDuration.from("1h"), rows.get(0).getCqlDuration("wait"));
    expect(true, rows.get(200).isNull("total"));
    expect(session.getMetadata().getTokenMap().orElseThrow().newToken(insert.bind("café", 1).getRoutingKey()), rows.get(0).getToken(3));
  }

  static void followSchemaChange(CqlSession session) {
    PreparedStatement star = session.prepare("SELECT * FROM java.orders WHERE shop = 'deli' AND region = 2");
    expect(7, session.execute(star.bind()).getColumnDefinitions().size());
    session.execute("ALTER TABLE java.orders ADD note text");
    expect(8, session.execute(star.bind()).getColumnDefinitions().size());
  }

  static void expect(Object want, Object got) {
    if (!Objects.equals(want, got)) throw new AssertionError("got " + got + ", want " + want);
  }
}
