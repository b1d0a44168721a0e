import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import javax.security.auth.login.AppConfigurationEntry;
import javax.security.auth.login.Configuration;
import javax.security.auth.x500.X500Principal;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.retry.RetryNTimes;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.admin.ZooKeeperAdmin;
import org.apache.zookeeper.client.ZKClientConfig;
import org.apache.zookeeper.data.ACL;

/** Answers each line of tab-separated name=value pairs with one line. See probe_test.go. */
public class Probe {
    static final int TIMEOUT_MILLIS = 30_000;

    public static void main(String[] args) throws Exception {
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err);
        for (String line; (line = in.readLine()) != null; ) {
            var request = new HashMap<String, String>();
            for (String pair : line.split("\t")) {
                String[] parts = pair.split("=", 2);
                request.put(parts[0], parts[1]);
            }
            out.println(answer(request));
        }
        System.exit(0);
    }

    static String answer(Map<String, String> request) throws Exception {
        try {
            return switch (request.get("task")) {
                case "java" -> withZooKeeper(request);
                case "curator" -> withCurator(request);
                case "name" -> name(HexFormat.of().parseHex(request.get("hex")));
                case "valid" -> valid(HexFormat.of().parseHex(request.get("hex")));
                default -> throw new IllegalArgumentException(request.toString());
            };
        } catch (KeeperException.InvalidACLException e) {
            return "anonymous";
        } catch (KeeperException.NoAuthException e) {
            return "denied";
        } catch (KeeperException e) {
            return "refused: " + e.code();
        }
    }

    static String withZooKeeper(Map<String, String> request) throws Exception {
        var zk = connect(request);
        try {
            if (request.containsKey("digest")) {
                zk.addAuthInfo("digest", request.get("digest").getBytes(StandardCharsets.UTF_8));
            }
            if (request.containsKey("read")) {
                zk.getData(request.get("read"), false, null);
                return "allowed";
            }
            if (zk instanceof ZooKeeperAdmin admin) {
                return listed(request, admin.reconfigure(request.get("join"), null, null, Long.parseLong(request.get("version")), null));
            }
            return describe(zk.getACL(zk.create(request.get("create"), null, ZooDefs.Ids.CREATOR_ALL_ACL, CreateMode.PERSISTENT), null));
        } finally {
            closeInBackground(zk);
        }
    }

    static ZooKeeper connect(Map<String, String> request) throws Exception {
        return request.containsKey("join")
            ? new ZooKeeperAdmin(request.get("address"), TIMEOUT_MILLIS, event -> { }, configure(request))
            : new ZooKeeper(request.get("address"), TIMEOUT_MILLIS, event -> { }, request.containsKey("readOnly"), configure(request));
    }

    static String listed(Map<String, String> request, byte[] members) {
        return new String(members, StandardCharsets.UTF_8).contains(request.get("join")) ? "listed" : "unlisted";
    }

    static String withCurator(Map<String, String> request) throws Exception {
        // With no connection timeout and no retries, Curator passes a refusal on at once.
        var builder = CuratorFrameworkFactory.builder().connectString(request.get("address")).zkClientConfig(configure(request))
            .sessionTimeoutMs(TIMEOUT_MILLIS).connectionTimeoutMs(0).retryPolicy(new RetryNTimes(0, 0))
            .ensembleTracker(request.containsKey("join")).canBeReadOnly(request.containsKey("readOnly"));
        if (request.containsKey("digest")) {
            builder.authorization("digest", request.get("digest").getBytes(StandardCharsets.UTF_8));
        }
        CuratorFramework curator = builder.build();
        try {
            curator.start();
            if (request.containsKey("read")) {
                curator.getData().forPath(request.get("read"));
                return "allowed";
            }
            if (request.containsKey("join")) {
                byte[] members = curator.reconfig().joining(request.get("join")).fromConfig(Long.parseLong(request.get("version"))).forEnsemble();
                // The tracker must take the new list up. The test gives up on a wait that never ends.
                while (!curator.getCurrentConfig().toString().contains(request.get("join"))) {
                    Thread.sleep(10);
                }
                return listed(request, members);
            }
            return describe(curator.getACL().forPath(curator.create().withACL(ZooDefs.Ids.CREATOR_ALL_ACL).forPath(request.get("create"))));
        } finally {
            closeInBackground(curator);
        }
    }

    /** Closing a client sleeps for a tenth of a second or more. */
    static void closeInBackground(AutoCloseable client) {
        new Thread(() -> {
            try {
                client.close();
            } catch (Exception e) {
                e.printStackTrace();
            }
        }).start();
    }

    static ZKClientConfig configure(Map<String, String> request) {
        var config = new ZKClientConfig();
        config.setProperty("zookeeper.sasl.client", "false");
        if (request.containsKey("trust")) {
            config.setProperty("zookeeper.clientCnxnSocket", "org.apache.zookeeper.ClientCnxnSocketNetty");
            config.setProperty("zookeeper.client.secure", "true");
            config.setProperty("zookeeper.ssl.enabledProtocols", "TLSv1.2,TLSv1.3");
            config.setProperty("zookeeper.ssl.trustStore.location", request.get("trust"));
            config.setProperty("zookeeper.ssl.keyStore.location", request.getOrDefault("key", ""));
        }
        if (request.containsKey("user")) {
            config.setProperty("zookeeper.fips-mode", "false");
            logIn(config, "org.apache.zookeeper.server.auth.DigestLoginModule",
                Map.of("username", request.get("user"), "password", request.get("password")));
        }
        if (request.containsKey("principal")) {
            System.setProperty("java.security.krb5.conf", request.get("krb5conf"));
            config.setProperty("zookeeper.server.principal", "zookeeper/localhost");
            logIn(config, "com.sun.security.auth.module.Krb5LoginModule", Map.of("principal", request.get("principal"),
                "useKeyTab", "true", "keyTab", request.get("keytab"), "doNotPrompt", "true", "refreshKrb5Config", "true"));
        }
        return config;
    }

    static void logIn(ZKClientConfig config, String module, Map<String, String> options) {
        config.setProperty("zookeeper.sasl.client", "true");
        var entry = new AppConfigurationEntry(module, AppConfigurationEntry.LoginModuleControlFlag.REQUIRED, options);
        Configuration.setConfiguration(new Configuration() {
            @Override
            public AppConfigurationEntry[] getAppConfigurationEntry(String section) {
                return new AppConfigurationEntry[] {entry};
            }
        });
    }

    static String describe(List<ACL> acl) {
        return acl.stream().map(entry -> entry.getId().getScheme() + ":" + entry.getId().getId()).sorted().collect(Collectors.joining(" & "));
    }

    static String name(byte[] subject) {
        return HexFormat.of().formatHex(new X500Principal(subject).getName().getBytes(StandardCharsets.UTF_8));
    }

    static String valid(byte[] id) {
        try {
            new X500Principal(new String(id, StandardCharsets.UTF_8));
            return "true";
        } catch (IllegalArgumentException e) {
            return "false";
        }
    }
}
