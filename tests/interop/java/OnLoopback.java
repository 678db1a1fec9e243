import java.lang.invoke.MethodHandles;
import java.lang.reflect.*;
import java.net.InetAddress;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** Runs a server's main class so that "every interface" means 127.0.0.1. Several of RocketMQ's ports have no setting for that. */
public class OnLoopback {
    static final String NETTY = "org.apache.rocketmq.remoting.netty.";

    public static void main(String[] arguments) throws Exception {
        replaceWildcard();
        replaceDefaultBindAddress();
        Object rest = Arrays.copyOfRange(arguments, 1, arguments.length);
        Class.forName(arguments[0]).getMethod("main", String[].class).invoke(null, rest);
    }

    /** For the ports that are bound by number alone, such as gRPC's and replication's. The JDK keeps their address in one field. */
    static void replaceWildcard() throws Exception {
        Object addresses = opened(InetAddress.class, "impl").get(null);
        opened(addresses.getClass(), "anyLocalAddress").set(addresses, InetAddress.getByName("127.0.0.1"));
    }

    /** For the remoting ports. In a class file, a text constant follows its length. */
    static void replaceDefaultBindAddress() throws Exception {
        byte[] code = ClassLoader.getSystemResourceAsStream(NETTY.replace('.', '/') + "NettyServerConfig.class").readAllBytes();
        String changed = new String(code, StandardCharsets.ISO_8859_1).replace("\0\7" + "0.0.0.0", "\0\11" + "127.0.0.1");
        MethodHandles.privateLookupIn(Class.forName(NETTY + "NettySystemConfig"), MethodHandles.lookup())
            .defineClass(changed.getBytes(StandardCharsets.ISO_8859_1));
    }

    static Field opened(Class<?> owner, String name) throws Exception {
        Field field = owner.getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }
}
