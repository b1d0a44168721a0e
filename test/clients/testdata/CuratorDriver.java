import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.ByteArrayInputStream;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Properties;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryUntilElapsed;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.data.Stat;
import org.apache.zookeeper.server.quorum.flexible.QuorumMaj;

/** Uses the Java client and Curator's recipes through a failover. See runDriver in drivers_test.go. */
public class CuratorDriver {
    static final int PATIENCE_SECONDS = 45;

    /** A started client that owns /name and caches the tree under /app. */
    static class Session {
        final CuratorFramework client;
        final CuratorCache cache;
        final LeaderLatch latch;
        final InterProcessMutex mutex;
        final String ephemeral;
        final long firstId;
        final AtomicInteger disconnects = new AtomicInteger();

        Session(String name, String servers) throws Exception {
            client = CuratorFrameworkFactory.newClient(
                    servers, 30_000, 15_000, new RetryUntilElapsed(PATIENCE_SECONDS * 1000, 100));
            client.getConnectionStateListenable().addListener((c, state) -> {
                if (!state.isConnected()) {
                    disconnects.incrementAndGet();
                }
            });
            client.start();
            ephemeral = client.create().withMode(CreateMode.EPHEMERAL).forPath("/" + name);
            firstId = id();
            cache = CuratorCache.build(client, "/app");
            cache.start();
            latch = new LeaderLatch(client, "/latch", name);
            mutex = new InterProcessMutex(client, "/mutex");
        }

        long id() throws Exception {
            return client.getZookeeperClient().getZooKeeper().getSessionId();
        }

        Optional<String> cached(String path) {
            return cache.get(path).map(node -> new String(node.getData(), UTF_8));
        }
    }

    public static void main(String[] args) throws Exception {
        Session roaming = new Session("roaming", args[0]);
        Session pinned = new Session("pinned", args[1]);
        exercise(roaming, pinned, "/app/before");

        // Curator's tracker reads the list of members this way, and only logs a failure.
        Properties lines = new Properties();
        lines.load(new ByteArrayInputStream(pinned.client.getConfig().forEnsemble()));
        expect(new QuorumMaj(lines).getVotingMembers().size(), 3);

        // The roaming session holds the mutex and waits for the latch; the pinned
        // one does the reverse. So each role meets both sides of the failover.
        expect(roaming.mutex.acquire(PATIENCE_SECONDS, SECONDS), true);
        expect(pinned.mutex.acquire(1, MILLISECONDS), false);
        FutureTask<Boolean> acquired = new FutureTask<>(() -> pinned.mutex.acquire(2 * PATIENCE_SECONDS, SECONDS));
        Thread waiter = new Thread(acquired);
        waiter.setDaemon(true);
        waiter.start();
        waitUntil(() -> pinned.mutex.getParticipantNodes().size() == 2);

        pinned.latch.start();
        expect(pinned.latch.await(PATIENCE_SECONDS, SECONDS), true);
        roaming.latch.start();
        waitUntil(() -> roaming.latch.getParticipants().size() == 2);

        System.out.println("ready");
        System.in.read();

        for (Session session : List.of(roaming, pinned)) {
            expect(session.client.checkExists().forPath(session.ephemeral).getEphemeralOwner(), session.firstId);
            expect(session.id(), session.firstId);
        }

        expect(acquired.isDone(), false);
        roaming.mutex.release();
        expect(acquired.get(PATIENCE_SECONDS, SECONDS), true);

        waitUntil(pinned.latch::hasLeadership);
        expect(roaming.latch.hasLeadership(), false);
        pinned.latch.close();
        expect(roaming.latch.await(PATIENCE_SECONDS, SECONDS), true);

        exercise(pinned, roaming, "/app/after");
        System.out.println("disconnects: " + roaming.disconnects + " " + pinned.disconnects);

        roaming.client.close();
        waitUntil(() -> pinned.client.checkExists().forPath(roaming.ephemeral) == null);
        pinned.client.close();
    }

    /** Has one session write under root, and checks that both caches follow. */
    static void exercise(Session writer, Session reader, String root) throws Exception {
        CuratorFramework client = writer.client;
        Stat stat = new Stat();
        client.create().storingStatIn(stat).creatingParentContainersIfNeeded().forPath(root, "v0".getBytes(UTF_8));
        expect(stat.getDataLength(), 2);
        String job = client.create().withProtection().withMode(CreateMode.EPHEMERAL_SEQUENTIAL)
                .forPath(root + "/job-", "work".getBytes(UTF_8));
        expect(job.substring(job.indexOf("job-")), "job-0000000000");
        waitUntil(() -> reader.cached(job).equals(Optional.of("work")));

        swap(client, root, "won");
        try {
            swap(client, root, "lost");
            throw new AssertionError("a transaction with a stale version succeeded");
        } catch (KeeperException.BadVersionException expected) {
            expect(client.checkExists().forPath(root + "/lost"), null);
        }
        client.delete().forPath(job);

        for (Session session : List.of(writer, reader)) {
            waitUntil(() -> session.cached(root).equals(Optional.of("won"))
                    && session.cached(root + "/won").isPresent()
                    && session.cached(job).isEmpty());
        }
    }

    static void swap(CuratorFramework client, String root, String child) throws Exception {
        client.transaction().forOperations(
                client.transactionOp().create().forPath(root + "/" + child),
                client.transactionOp().setData().withVersion(0).forPath(root, child.getBytes(UTF_8)));
    }

    static void expect(Object got, Object want) {
        if (!Objects.equals(got, want)) {
            throw new AssertionError("got " + got + ", want " + want);
        }
    }

    static void waitUntil(Callable<Boolean> condition) throws Exception {
        long deadline = System.nanoTime() + SECONDS.toNanos(PATIENCE_SECONDS);
        while (!condition.call()) {
            if (System.nanoTime() - deadline > 0) {
                throw new AssertionError("the condition never held");
            }
            Thread.sleep(20);
        }
    }
}
