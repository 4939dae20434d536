import java.util.Objects;
import java.util.concurrent.Callable;
import org.apache.zookeeper.KeeperException;

/** Checks for the programs in this folder. A failed one ends the program with a stack trace. */
final class Expect {
    private static final long PATIENCE_NANOS = 40_000_000_000L;

    private Expect() {}

    static void equal(Object actual, Object expected) {
        if (!Objects.equals(actual, expected)) {
            throw new AssertionError("expected " + expected + " but got " + actual);
        }
    }

    static KeeperException refused(Callable<?> request, KeeperException.Code code) throws Exception {
        try {
            throw new AssertionError("expected " + code + " but got " + request.call());
        } catch (KeeperException refusal) {
            equal(refusal.code(), code);
            return refusal;
        }
    }

    static void eventually(Callable<?> probe, Object expected) throws Exception {
        long start = System.nanoTime();
        while (!Objects.equals(probe.call(), expected) && System.nanoTime() - start < PATIENCE_NANOS) {
            Thread.sleep(20);
        }
        equal(probe.call(), expected);
    }
}
