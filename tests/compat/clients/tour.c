/* tour HOSTS/CHROOT: uses each kind of request of the C client, in an empty chroot. */

#include <semaphore.h>
#include <string.h>
#include <zookeeper/zookeeper.h>

#include "expect.h"

#define OPEN (&ZOO_OPEN_ACL_UNSAFE)

static sem_t heard;
static int heard_type;

static void hear(zhandle_t *zk, int type, int state, const char *path, void *context) {
    (void)zk, (void)state, (void)path, (void)context;
    heard_type = type;
    sem_post(&heard);
}

static int next_event(void) {
    sem_wait(&heard);
    return heard_type;
}

static void znodes(zhandle_t *zk) {
    char text[64];
    int length = sizeof text;
    struct Stat created, stat;
    EXPECT(zoo_create2(zk, "/a", NULL, -1, OPEN, ZOO_PERSISTENT, NULL, 0, &created), ZOK);
    EXPECT(zoo_get(zk, "/a", 0, text, &length, &stat), ZOK);
    EXPECT(length, -1);
    EXPECT(stat.czxid, created.czxid);
    EXPECT(zoo_set(zk, "/a", "one", 3, 0), ZOK);
    EXPECT(zoo_set(zk, "/a", "two", 3, 0), ZBADVERSION);
    length = sizeof text;
    EXPECT(zoo_get(zk, "/a", 0, text, &length, NULL), ZOK);
    EXPECT(length == 3 && memcmp(text, "one", 3) == 0, 1);

    struct String_vector children;
    EXPECT(zoo_create(zk, "/a/n-", "", 0, OPEN, ZOO_EPHEMERAL_SEQUENTIAL, text, sizeof text), ZOK);
    EXPECT(strcmp(text, "/a/n-0000000000"), 0);
    EXPECT(zoo_get_children2(zk, "/a", 0, &children, &stat), ZOK);
    EXPECT(children.count, 1);
    EXPECT(stat.cversion, 1);
    EXPECT(zoo_delete(zk, "/a", -1), ZNOTEMPTY);
    EXPECT(zoo_create2(zk, "/box", "", 0, OPEN, ZOO_CONTAINER, NULL, 0, &stat), ZOK);
    EXPECT(zoo_create2_ttl(zk, "/ttl", "", 0, OPEN, ZOO_PERSISTENT_WITH_TTL, 60000, NULL, 0, &stat), ZOK);

    struct ACL_vector acl;
    EXPECT(zoo_set_acl(zk, "/ttl", 0, &ZOO_READ_ACL_UNSAFE), ZOK);
    EXPECT(zoo_get_acl(zk, "/ttl", &acl, &stat), ZOK);
    EXPECT(acl.data[0].perms, ZOO_PERM_READ);
    EXPECT(zoo_set(zk, "/ttl", "", 0, -1), ZNOAUTH);
}

static void multis(zhandle_t *zk) {
    zoo_op_t ops[3];
    zoo_op_result_t results[3];
    struct Stat changed, created;
    zoo_create_op_init(&ops[0], "/b", "", 0, OPEN, ZOO_PERSISTENT, NULL, 0);
    zoo_check_op_init(&ops[1], "/a", 0);
    zoo_set_op_init(&ops[2], "/a", "", 0, -1, &changed);
    EXPECT(zoo_multi(zk, 3, ops, results), ZBADVERSION);
    EXPECT(results[0].err, ZOK);
    EXPECT(results[2].err, ZRUNTIMEINCONSISTENCY);

    zoo_check_op_init(&ops[1], "/a", 1);
    EXPECT(zoo_multi(zk, 3, ops, results), ZOK);
    EXPECT(zoo_exists(zk, "/b", 0, &created), ZOK);
    EXPECT(created.czxid, changed.mzxid);
}

static void watches(zhandle_t *zk) {
    struct String_vector children;
    EXPECT(zoo_exists(zk, "/w", 1, NULL), ZNONODE);
    EXPECT(zoo_create(zk, "/w", "", 0, OPEN, ZOO_PERSISTENT, NULL, 0), ZOK);
    EXPECT(next_event(), ZOO_CREATED_EVENT);

    EXPECT(zoo_exists(zk, "/w", 1, NULL), ZOK);
    EXPECT(zoo_remove_all_watches(zk, "/w", ZWATCHTYPE_DATA, 0), ZOK);
    EXPECT(zoo_set(zk, "/w", "", 0, -1), ZOK);
    EXPECT(zoo_get_children(zk, "/w", 1, &children), ZOK);
    EXPECT(zoo_delete(zk, "/w", -1), ZOK);
    EXPECT(next_event(), ZOO_DELETED_EVENT);
}

int main(int count, char **arguments) {
    EXPECT(count, 2);
    sem_init(&heard, 0, 0);
    zoo_set_debug_level(ZOO_LOG_LEVEL_WARN);
    zhandle_t *zk = zookeeper_init(arguments[1], hear, 30000, NULL, NULL, 0);
    EXPECT(next_event(), ZOO_SESSION_EVENT);
    znodes(zk);
    multis(zk);
    watches(zk);
    return zookeeper_close(zk);
}
