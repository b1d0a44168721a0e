import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.Map;
import java.util.Scanner;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.retry.RetryOneTime;

/** Works Curator's locks on one path by command. See foreigner in interop_test.go. */
public class CuratorLocks {
    public static void main(String[] args) throws Exception {
        try (CuratorFramework client = CuratorFrameworkFactory.newClient(args[0], new RetryOneTime(100))) {
            client.start();
            var both = new InterProcessReadWriteLock(client, args[1]);
            Map<String, InterProcessMutex> locks = Map.of(
                    "mutex", new InterProcessMutex(client, args[1]), "read", both.readLock(), "write", both.writeLock());
            for (var in = new Scanner(System.in); in.hasNext(); ) {
                String number = in.next(), verb = in.next(), kind = in.next();
                boolean result = true;
                switch (verb) {
                    case "try" -> result = locks.get(kind).acquire(100, MILLISECONDS);
                    case "lock" -> locks.get(kind).acquire();
                    case "release" -> locks.get(kind).release();
                    case "leads" -> result = new LeaderLatch(client, args[1]).getLeader().getId().equals(kind);
                    default -> throw new IllegalArgumentException(verb);
                }
                System.out.println(number + " " + result);
            }
        }
    }
}
