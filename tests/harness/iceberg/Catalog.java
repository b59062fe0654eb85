import java.net.InetSocketAddress;
import java.util.HashMap;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.server.Server;

/** Iceberg's own REST servlet. Takes a port, and then the catalog's properties as NAME=VALUE. */
public class Catalog {
  public static void main(String[] arguments) throws Exception {
    var properties = new HashMap<String, String>();
    for (int place = 1; place < arguments.length; place++) {
      var pair = arguments[place].split("=", 2);
      properties.put(pair[0], pair[1]);
    }
    var tables = new JdbcCatalog();
    tables.initialize("tests", properties);
    var handler = new ServletContextHandler();
    handler.addServlet(new RESTCatalogServlet(new RESTCatalogAdapter(tables)), "/*");
    var jetty = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])));
    jetty.setHandler(handler);
    jetty.start();
    System.out.println("ready");
  }
}
