import static org.apache.zookeeper.CreateMode.CONTAINER;
import static org.apache.zookeeper.CreateMode.EPHEMERAL_SEQUENTIAL;
import static org.apache.zookeeper.CreateMode.PERSISTENT;
import static org.apache.zookeeper.CreateMode.PERSISTENT_WITH_TTL;
import static org.apache.zookeeper.ZooDefs.Ids.OPEN_ACL_UNSAFE;

import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.zookeeper.AddWatchMode;
import org.apache.zookeeper.KeeperException.Code;
import org.apache.zookeeper.Op;
import org.apache.zookeeper.OpResult;
import org.apache.zookeeper.Watcher.WatcherType;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.Stat;

/** Tour HOSTS/CHROOT: uses each kind of request of the Java client, in an empty chroot. */
public final class Tour {
    private final BlockingQueue<String> heard = new LinkedBlockingQueue<>();
    private final ZooKeeper zk;

    private Tour(String hosts) throws Exception {
        zk = new ZooKeeper(hosts, 30_000, event -> heard.add(event.getType() + " " + event.getPath()));
        hear("None null");
    }

    public static void main(String[] arguments) throws Exception {
        Tour tour = new Tour(arguments[0]);
        tour.znodes();
        tour.multis();
        tour.watches();
        tour.pipelining();
        tour.expiringZnodes();
        tour.zk.close();
    }

    private void hear(String... expected) throws Exception {
        for (String next : expected) {
            Expect.equal(heard.poll(30, TimeUnit.SECONDS), next);
        }
    }

    private String create(String path) throws Exception {
        return zk.create(path, null, OPEN_ACL_UNSAFE, PERSISTENT);
    }

    private void znodes() throws Exception {
        Stat created = new Stat();
        zk.create("/a", null, OPEN_ACL_UNSAFE, PERSISTENT, created);
        Expect.equal(zk.exists("/a", false), created);
        Expect.equal(zk.getData("/a", false, null), null);
        Expect.equal(zk.setData("/a", new byte[1_000_000], 0).getVersion(), 1);
        Expect.equal(zk.getData("/a", false, null).length, 1_000_000);
        Expect.refused(() -> zk.setData("/a", null, 0), Code.BADVERSION);
        Expect.equal(zk.setACL("/a", OPEN_ACL_UNSAFE, 0).getAversion(), 1);
        Expect.equal(zk.getACL("/a", null), OPEN_ACL_UNSAFE);

        String member = zk.create("/a/\u00e9-", null, OPEN_ACL_UNSAFE, EPHEMERAL_SEQUENTIAL, created);
        Expect.equal(member, "/a/\u00e9-0000000000");
        Expect.equal(created.getEphemeralOwner(), zk.getSessionId());
        Expect.equal(zk.getEphemerals().size(), 1);
        Expect.refused(() -> create(member + "/child"), Code.NOCHILDRENFOREPHEMERALS);
        Stat parent = new Stat();
        Expect.equal(zk.getChildren("/a", false, parent), List.of("\u00e9-0000000000"));
        Expect.equal(parent.getPzxid(), created.getCzxid());
        Expect.equal(zk.getAllChildrenNumber("/"), 2);
    }

    private void multis() throws Exception {
        Op createB = Op.create("/b", new byte[] {7}, OPEN_ACL_UNSAFE, PERSISTENT);
        List<Op> doomed = List.of(createB, Op.delete("/a", -1), Op.check("/a", 1));
        List<OpResult> errors = Expect.refused(() -> zk.multi(doomed), Code.NOTEMPTY).getResults();
        Expect.equal(errors.stream().map(Tour::code).toList(),
                List.of(Code.OK, Code.NOTEMPTY, Code.RUNTIMEINCONSISTENCY));

        zk.multi(List.of(createB, Op.setData("/a", null, 1)));
        List<OpResult> read = zk.multi(List.of(Op.getData("/b"), Op.getData("/none"), Op.getChildren("/b")));
        Stat b = ((OpResult.GetDataResult) read.get(0)).getStat();
        Expect.equal(b.getCzxid(), zk.exists("/a", false).getMzxid());
        Expect.equal(code(read.get(1)), Code.NONODE);
        Expect.equal(((OpResult.GetChildrenResult) read.get(2)).getChildren(), List.of());
    }

    private static Code code(OpResult failed) {
        return Code.get(((OpResult.ErrorResult) failed).getErr());
    }

    private void watches() throws Exception {
        zk.exists("/w", true);
        create("/w");
        hear("NodeCreated /w");

        zk.addWatch("/w", AddWatchMode.PERSISTENT_RECURSIVE);
        create("/w/x");
        zk.setData("/w/x", null, -1);
        zk.delete("/w/x", -1);
        hear("NodeCreated /w/x", "NodeDataChanged /w/x", "NodeDeleted /w/x");

        zk.removeAllWatches("/w", WatcherType.Any, false);
        hear("PersistentWatchRemoved /w");
        Expect.refused(() -> {
            zk.removeAllWatches("/w", WatcherType.Any, false);
            return "a second removal";
        }, Code.NOWATCHER);

        zk.getChildren("/w", true);
        create("/w/y");
        hear("NodeChildrenChanged /w");
    }

    /** The client drops its connection if a reply is out of order. */
    private void pipelining() throws Exception {
        int rounds = 200;
        for (int round = 0; round < rounds; round++) {
            zk.setData("/b", null, round, (code, path, context, stat) -> heard.add("set " + code), null);
            zk.exists("/b", false, (code, path, context, stat) -> heard.add("at " + stat.getVersion()), null);
        }
        zk.sync("/b", (code, path, context) -> heard.add("synced " + path), null);
        for (int round = 0; round < rounds; round++) {
            hear("set 0", "at " + (round + 1));
        }
        hear("synced /b");
    }

    private void expiringZnodes() throws Exception {
        zk.create("/ttl", null, OPEN_ACL_UNSAFE, PERSISTENT_WITH_TTL, new Stat(), 100);
        zk.create("/box", null, OPEN_ACL_UNSAFE, CONTAINER);
        zk.delete(create("/box/item"), -1);
        Expect.eventually(() -> zk.exists("/ttl", false), null);
        Expect.eventually(() -> zk.exists("/box", false), null);
    }
}
