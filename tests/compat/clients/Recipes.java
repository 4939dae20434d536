import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.barriers.DistributedDoubleBarrier;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.locks.Lease;
import org.apache.curator.framework.recipes.nodes.PersistentNode;
import org.apache.curator.retry.RetryForever;
import org.apache.zookeeper.CreateMode;

/**
 * Recipes HOSTS: three Curator clients run recipes, and go on until a line arrives. The caller kills
 * nodes in the meantime.
 */
public final class Recipes {
    private final List<CuratorFramework> clients = new ArrayList<>();
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final CountDownLatch absent = new CountDownLatch(3);
    private final AtomicInteger turns = new AtomicInteger();
    private final AtomicBoolean stop = new AtomicBoolean();

    private interface Work {
        void run(CuratorFramework client) throws Exception;
    }

    public static void main(String[] arguments) {
        // Curator's threads would keep a failed program alive.
        try {
            new Recipes().run(arguments[0]);
            System.exit(0);
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    private void run(String hosts) throws Exception {
        List<LeaderLatch> latches = new ArrayList<>();
        List<Long> sessions = new ArrayList<>();
        for (int index = 0; index < 3; index++) {
            CuratorFramework client = CuratorFrameworkFactory.builder()
                    .connectString(hosts).namespace("curator").retryPolicy(new RetryForever(100)).build();
            client.start();
            client.blockUntilConnected();
            clients.add(client);
            sessions.add(session(client));
            new PersistentNode(client, CreateMode.EPHEMERAL, true, "/members/m", new byte[0]).start();
            latches.add(new LeaderLatch(client, "/leader"));
            latches.get(index).start();
        }
        CuratorFramework first = clients.get(0);
        first.create().forPath("/count", "0".getBytes());
        CuratorCache cache = CuratorCache.build(first, "/");
        cache.start();
        Callable<Long> leaders = () -> latches.stream().filter(LeaderLatch::hasLeadership).count();
        Callable<Long> members = () -> cache.stream().filter(z -> z.getPath().startsWith("/members/")).count();
        Expect.eventually(leaders, 1L);
        Expect.eventually(members, 3L);
        join(everywhere(this::meetAtBarrier));
        semaphoreGrantsItsLeasesOnly();

        List<Future<?>> counting = everywhere(this::countUnderLock);
        System.in.read();
        stop.set(true);
        join(counting);

        Expect.eventually(() -> new String(cache.get("/count").orElseThrow().getData()), turns.toString());
        Expect.eventually(leaders, 1L);
        Expect.eventually(members, 3L);
        // Nobody holds the lock, so its container goes.
        Expect.eventually(() -> first.checkExists().forPath("/lock"), null);
        for (int index = 0; index < 3; index++) {
            Expect.equal(session(clients.get(index)), sessions.get(index));
            // Curator would replace it with any addresses in /zookeeper/config.
            Expect.equal(clients.get(index).getZookeeperClient().getCurrentConnectionString(), hosts);
        }

        latches.get(0).close();
        clients.get(1).close();
        Expect.equal(latches.get(2).await(30, TimeUnit.SECONDS), true);
        Expect.eventually(members, 2L);
    }

    private static long session(CuratorFramework client) throws Exception {
        return client.getZookeeperClient().getZooKeeper().getSessionId();
    }

    private List<Future<?>> everywhere(Work work) {
        return clients.stream().<Future<?>>map(client -> threads.submit(() -> {
            work.run(client);
            return null;
        })).toList();
    }

    private static void join(List<Future<?>> running) throws Exception {
        for (Future<?> one : running) {
            one.get(40, TimeUnit.SECONDS);
        }
    }

    private void meetAtBarrier(CuratorFramework client) throws Exception {
        DistributedDoubleBarrier barrier = new DistributedDoubleBarrier(client, "/barrier", 3);
        absent.countDown();
        barrier.enter();
        Expect.equal(absent.getCount(), 0L);
    }

    private void semaphoreGrantsItsLeasesOnly() throws Exception {
        List<InterProcessSemaphoreV2> views =
                clients.stream().map(client -> new InterProcessSemaphoreV2(client, "/pool", 2)).toList();
        Lease lease = views.get(0).acquire();
        views.get(1).acquire();
        Expect.equal(views.get(2).acquire(200, TimeUnit.MILLISECONDS), null);
        lease.close();
        views.get(2).acquire();
    }

    /** The write names no version, so only the lock keeps the count right. */
    private void countUnderLock(CuratorFramework client) throws Exception {
        InterProcessMutex lock = new InterProcessMutex(client, "/lock");
        while (!stop.get()) {
            lock.acquire();
            try {
                int seen = Integer.parseInt(new String(client.getData().forPath("/count")));
                Expect.equal(seen, turns.get());
                client.setData().forPath("/count", Integer.toString(seen + 1).getBytes());
                System.out.println("turn " + turns.incrementAndGet());
            } finally {
                lock.release();
            }
        }
    }
}
