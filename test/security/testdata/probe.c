// Answers each line of tab-separated name=value pairs with one line. See probe_test.go.
#define THREADED
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zookeeper/zookeeper.h>

static char *field(const char *line, const char *marker) {
    const char *start = strstr(line, marker);
    if (!start) return NULL;
    start += strlen(marker);
    return strndup(start, strcspn(start, "\t\n"));
}

static int create(zhandle_t *zk, const char *path) {
    struct ACL_vector acl;
    struct Stat stat;
    int code = zoo_create(zk, path, NULL, -1, &ZOO_CREATOR_ALL_ACL, 0, NULL, 0);
    if (code != ZOK || (code = zoo_get_acl(zk, path, &acl, &stat)) != ZOK) return code;
    for (int i = 0; i < acl.count; i++) printf("%s%s:%s", i ? " & " : "", acl.data[i].id.scheme, acl.data[i].id.id);
    return ZOK;
}

static int read_node(zhandle_t *zk, const char *path) {
    char data[1];
    int size = sizeof data, code = zoo_get(zk, path, 0, data, &size, NULL);
    if (code == ZOK) printf("allowed");
    return code;
}

static int join(zhandle_t *zk, const char *member, const char *version) {
    char members[4096] = "";
    int size = sizeof members - 1, code = zoo_reconfig(zk, member, NULL, NULL, atoll(version), members, &size, NULL);
    if (code == ZOK && strstr(members, member)) printf("listed");
    return code;
}

int main(void) {
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        char *digest = field(line, "\tdigest="), *path = field(line, "\tread="), *member = field(line, "\tjoin=");
        int flags = strstr(line, "\treadOnly=") ? ZOO_READONLY : 0;
        zhandle_t *zk = zookeeper_init(field(line, "\taddress="), NULL, 30000, NULL, NULL, flags);
        if (!zk || (digest && zoo_add_auth(zk, "digest", digest, strlen(digest), NULL, NULL) != ZOK)) return 1;

        int code = path ? read_node(zk, path) : member ? join(zk, member, field(line, "\tversion=")) : create(zk, field(line, "\tcreate="));
        if (code == ZINVALIDACL) printf("anonymous");
        else if (code == ZNOAUTH) printf("denied");
        else if (code != ZOK) printf("refused: %d", code);
        zookeeper_close(zk);
        printf("\n");
        fflush(stdout);
    }
    return 0;
}
