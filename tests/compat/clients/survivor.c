/* survivor HOSTS/CHROOT: does and says what Survivor.java does, but for the recursive watch. */

#include <inttypes.h>
#include <string.h>
#include <zookeeper/zookeeper.h>

#include "expect.h"

static void report(zhandle_t *zk, int type, int state, const char *path, void *context) {
    (void)zk, (void)context;
    if (type != ZOO_SESSION_EVENT) {
        printf("event %d %s\n", type, path);
    } else if (state == ZOO_CONNECTED_STATE) {
        puts("SyncConnected");
    }
}

static void watch_data(zhandle_t *zk, const char *path) {
    char data[16];
    int length = sizeof data;
    EXPECT(zoo_get(zk, path, 1, data, &length, NULL), ZOK);
}

int main(int count, char **arguments) {
    EXPECT(count, 2);
    setlinebuf(stdout);
    zoo_set_debug_level(ZOO_LOG_LEVEL_WARN);
    zhandle_t *zk = zookeeper_init(arguments[1], report, 40000, NULL, NULL, 0);
    const char *login = "survivor:password";
    EXPECT(zoo_add_auth(zk, "digest", login, strlen(login), NULL, NULL), ZOK);
    EXPECT(zoo_create(zk, "/alive", NULL, -1, &ZOO_CREATOR_ALL_ACL, ZOO_EPHEMERAL, NULL, 0), ZOK);

    struct String_vector children;
    watch_data(zk, "/during-changed");
    watch_data(zk, "/during-deleted");
    EXPECT(zoo_get_children(zk, "/during-parent", 1, &children), ZOK);
    EXPECT(zoo_exists(zk, "/during-created", 1, NULL), ZNONODE);
    watch_data(zk, "/after-changed");
    watch_data(zk, "/after-deleted");
    EXPECT(zoo_get_children(zk, "/after-parent", 1, &children), ZOK);
    EXPECT(zoo_exists(zk, "/after-created", 1, NULL), ZNONODE);
    watch_data(zk, "/untouched");
    printf("session %" PRId64 "\n", zoo_client_id(zk)->client_id);

    getchar();
    struct Stat stat;
    EXPECT(zoo_set2(zk, "/alive", NULL, -1, 0, &stat), ZOK);
    printf("owner %" PRId64 "\n", stat.ephemeralOwner);
    printf("session %" PRId64 "\n", zoo_client_id(zk)->client_id);
    return zookeeper_close(zk);
}
