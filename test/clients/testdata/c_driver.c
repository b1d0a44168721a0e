// Drives ZooKeeper's C client through the ordinary operations, on either side
// of a failover. drivers_test.go describes the dialogue.
#define THREADED
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zookeeper/zookeeper.h>

#define CHECK(condition) \
    do { if (!(condition)) { printf("line %d: not %s\n", __LINE__, #condition); exit(1); } } while (0)
#define EXPECT(want, call) \
    do { int got = (call); if (got != (want)) { printf("line %d: %s: %s\n", __LINE__, #call, zerror(got)); exit(1); } } while (0)
// The test that runs this program gives up on a wait that never ends.
#define AWAIT(condition) while (!(condition)) usleep(5000)

#define OPEN (&ZOO_OPEN_ACL_UNSAFE)

struct session {
    zhandle_t *zk;
    atomic_int connected, disconnects;
};

static void on_state(zhandle_t *zk, int type, int state, const char *path, void *context) {
    struct session *s = context;
    if (type == ZOO_SESSION_EVENT && atomic_exchange(&s->connected, state == ZOO_CONNECTED_STATE)) s->disconnects++;
}

static void on_change(zhandle_t *zk, int type, int state, const char *path, void *event) {
    if (type != ZOO_SESSION_EVENT) *(atomic_int *)event = type;
}

static void on_done(int code, const char *value, const void *count) {
    EXPECT(ZOK, code);
    ++*(atomic_int *)count;
}

static void open_session(struct session *s, const char *servers) {
    CHECK(s->zk = zookeeper_init(servers, on_state, 30000, NULL, s, 0));
    AWAIT(s->connected);
}

static void catch_up(zhandle_t *zk) {
    atomic_int done = 0;
    EXPECT(ZOK, zoo_async(zk, "/", on_done, &done));
    AWAIT(done);
}

static void check_nodes(zhandle_t *zk) {
    char text[64];
    int size = sizeof text;
    struct Stat stat;
    EXPECT(ZOK, zoo_create2(zk, "/node", "a\0b", 3, OPEN, ZOO_PERSISTENT, text, sizeof text, &stat));
    CHECK(!strcmp(text, "/node") && stat.dataLength == 3 && stat.czxid == stat.mzxid);
    EXPECT(ZNODEEXISTS, zoo_create(zk, "/node", "", 0, OPEN, ZOO_PERSISTENT, NULL, 0));
    EXPECT(ZOK, zoo_get(zk, "/node", 0, text, &size, NULL));
    CHECK(size == 3 && !memcmp(text, "a\0b", 3));

    EXPECT(ZBADVERSION, zoo_set(zk, "/node", "", 0, 7));
    EXPECT(ZOK, zoo_set2(zk, "/node", NULL, -1, 0, &stat));
    EXPECT(ZOK, zoo_get(zk, "/node", 0, text, &size, NULL));
    CHECK(stat.version == 1 && size == -1);

    struct String_vector children;
    EXPECT(ZOK, zoo_create(zk, "/node/n-", "", 0, OPEN, ZOO_PERSISTENT_SEQUENTIAL, text, sizeof text));
    EXPECT(ZOK, zoo_get_children2(zk, "/node", 0, &children, &stat));
    CHECK(children.count == 1 && !strcmp(children.data[0], "n-0000000000") && stat.cversion == 1);
    EXPECT(ZNOTEMPTY, zoo_delete(zk, "/node", -1));
    EXPECT(ZOK, zoo_delete(zk, text, 0));
    EXPECT(ZNONODE, zoo_exists(zk, text, 0, NULL));
    EXPECT(ZOK, zoo_create2(zk, "/container", "", 0, OPEN, ZOO_CONTAINER, text, sizeof text, &stat));
}

static void check_multi(zhandle_t *zk) {
    zoo_op_t ops[3];
    zoo_op_result_t results[3];
    struct Stat stat;
    zoo_create_op_init(&ops[0], "/multi", "", 0, OPEN, ZOO_PERSISTENT, NULL, 0);
    zoo_check_op_init(&ops[1], "/multi", 1);
    zoo_set_op_init(&ops[2], "/multi", "set", 3, -1, &stat);
    EXPECT(ZBADVERSION, zoo_multi(zk, 3, ops, results));
    CHECK(results[0].err == ZOK && results[1].err == ZBADVERSION && results[2].err == ZRUNTIMEINCONSISTENCY);
    EXPECT(ZNONODE, zoo_exists(zk, "/multi", 0, NULL));

    zoo_check_op_init(&ops[1], "/multi", 0);
    EXPECT(ZOK, zoo_multi(zk, 3, ops, results));
    CHECK(stat.version == 1 && stat.dataLength == 3);
}

static void check_pipeline(zhandle_t *zk) {
    enum { WRITES = 200 };
    atomic_int done = 0;
    struct Stat stat;
    for (int i = 0; i < WRITES; i++) EXPECT(ZOK, zoo_acreate(zk, "/multi/", "", 0, OPEN, ZOO_PERSISTENT_SEQUENTIAL, on_done, &done));
    EXPECT(ZOK, zoo_exists(zk, "/multi", 0, &stat));
    CHECK(stat.numChildren == WRITES);
    AWAIT(done == WRITES);
}

int main(int argc, char **argv) {
    static struct session roaming, pinned;
    static atomic_int changed, created, children, deleted;
    struct String_vector names;
    struct Stat stat;
    zoo_set_debug_level(ZOO_LOG_LEVEL_WARN);
    open_session(&roaming, argv[1]);
    open_session(&pinned, argv[2]);
    zhandle_t *zk = roaming.zk;

    check_nodes(zk);
    check_multi(zk);
    check_pipeline(zk);

    // All of this must outlive the connection.
    EXPECT(ZOK, zoo_add_auth(zk, "digest", "ann:secret", 10, NULL, NULL));
    EXPECT(ZOK, zoo_create(zk, "/private", "", 0, &ZOO_CREATOR_ALL_ACL, ZOO_PERSISTENT, NULL, 0));
    EXPECT(ZOK, zoo_create(zk, "/alive", "", 0, OPEN, ZOO_EPHEMERAL, NULL, 0));
    EXPECT(ZOK, zoo_wexists(zk, "/node", on_change, &changed, NULL));
    EXPECT(ZNONODE, zoo_wexists(zk, "/node/later", on_change, &created, NULL));
    EXPECT(ZOK, zoo_wget_children(zk, "/node", on_change, &children, &names));
    int64_t id = zoo_client_id(zk)->client_id;

    puts("ready");
    fflush(stdout);
    CHECK(getchar() == '\n');
    AWAIT(roaming.disconnects && roaming.connected && pinned.connected);

    catch_up(pinned.zk);
    EXPECT(ZOK, zoo_wexists(pinned.zk, "/alive", on_change, &deleted, &stat));
    CHECK(stat.ephemeralOwner == id && zoo_client_id(zk)->client_id == id);
    EXPECT(ZNOAUTH, zoo_set(pinned.zk, "/private", "", 0, -1));
    EXPECT(ZOK, zoo_set(zk, "/private", "", 0, -1));
    EXPECT(ZOK, zoo_set(pinned.zk, "/node", "", 0, -1));
    EXPECT(ZOK, zoo_create(pinned.zk, "/node/later", "", 0, OPEN, ZOO_PERSISTENT, NULL, 0));
    AWAIT(changed && created && children);
    CHECK(changed == ZOO_CHANGED_EVENT && created == ZOO_CREATED_EVENT && children == ZOO_CHILD_EVENT);

    printf("disconnects: %d %d\n", roaming.disconnects, pinned.disconnects);
    EXPECT(ZOK, zookeeper_close(zk));
    AWAIT(deleted);
    CHECK(deleted == ZOO_DELETED_EVENT);
    EXPECT(ZOK, zookeeper_close(pinned.zk));
    return 0;
}
