import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

// Prints each address's page, by both of Java's clients.
class Get {
    public static void main(String[] addresses) throws Exception {
        for (String address : addresses) {
            var request = HttpRequest.newBuilder(URI.create(address + "/new")).build();
            System.out.print(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
            URI.create(address + "/old").toURL().openStream().transferTo(System.out);
        }
    }
}
