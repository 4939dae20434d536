import static org.apache.zookeeper.ZooDefs.Ids.CREATOR_ALL_ACL;

import org.apache.zookeeper.AddWatchMode;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.WatchedEvent;
import org.apache.zookeeper.ZooKeeper;

/** Survivor HOSTS/CHROOT: holds an ephemeral znode and watches, and reports what it hears. */
public final class Survivor {
    private Survivor() {}

    public static void main(String[] arguments) throws Exception {
        ZooKeeper zk = new ZooKeeper(arguments[0], 40_000, Survivor::report);
        zk.addAuthInfo("digest", "survivor:password".getBytes());
        zk.create("/alive", null, CREATOR_ALL_ACL, CreateMode.EPHEMERAL);
        for (String phase : new String[] {"/during", "/after"}) {
            zk.getData(phase + "-changed", true, null);
            zk.getData(phase + "-deleted", true, null);
            zk.getChildren(phase + "-parent", true);
            zk.exists(phase + "-created", true);
        }
        zk.getData("/untouched", true, null);
        zk.addWatch("/tree", AddWatchMode.PERSISTENT_RECURSIVE);
        System.out.println("session " + zk.getSessionId());

        System.in.read();
        // This needs the digest identity, which the client must have proved again.
        System.out.println("owner " + zk.setData("/alive", null, 0).getEphemeralOwner());
        System.out.println("session " + zk.getSessionId());
        zk.close();
    }

    private static void report(WatchedEvent event) {
        System.out.println(event.getPath() == null
                ? event.getState()
                : "event " + event.getType().getIntValue() + " " + event.getPath());
    }
}
