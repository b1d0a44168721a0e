"""Works kazoo's locks on one path by command. See foreigner in interop_test.go."""

import sys

from kazoo.client import KazooClient

client, path = KazooClient(sys.argv[1]), sys.argv[2]
client.start()
locks = {
    "mutex": client.Lock(path, extra_lock_patterns=["-lock-"]),
    "read": client.ReadLock(path, extra_lock_patterns=["-lock-", "__WRIT__"]),
    "write": client.WriteLock(path, extra_lock_patterns=["-lock-", "__WRIT__", "__READ__"]),
}
for line in sys.stdin:
    number, verb, kind = line.split()
    lock = locks[kind]
    result = lock.release() if verb == "release" else lock.acquire(blocking=verb == "lock")
    print(number, str(result).lower(), flush=True)
client.stop()
