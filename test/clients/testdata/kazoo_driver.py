"""Uses kazoo and its recipes through a failover. See runDriver in drivers_test.go."""

import sys
import threading
import time

from kazoo.client import KazooClient, KazooState
from kazoo.exceptions import BadVersionError, NoAuthError, NotEmptyError, RolledBackError
from kazoo.retry import KazooRetry
from kazoo.security import make_digest_acl

PATIENCE = 45  # seconds


class Session(KazooClient):
    """A started client that owns /<name> and watches /config."""

    def __init__(self, name, hosts):
        retry = KazooRetry(max_tries=-1, max_delay=0.5, deadline=PATIENCE)
        super().__init__(hosts, timeout=30, connection_retry=retry, command_retry=retry.copy())
        self.name = name
        self.start(PATIENCE)
        self.first_id = self.client_id[0]
        self.states = []
        self.add_listener(self.states.append)
        self.create("/" + name, ephemeral=True)

        self.ensure_path("/config")
        self.config = self.config_children = None
        self.DataWatch("/config", lambda data, _stat: setattr(self, "config", data))
        self.ChildrenWatch("/config", lambda names: setattr(self, "config_children", names))


def expect(got, want):
    if got != want:
        raise AssertionError(f"got {got!r}, want {want!r}")


def expect_error(error, call, *args):
    try:
        call(*args)
    except error:
        return
    raise AssertionError(f"{call.__name__}{args} did not raise {error.__name__}")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never held")
        time.sleep(0.02)


def background(call):
    threading.Thread(target=call, daemon=True).start()


def exercise(writer, reader, root):
    """Has one session write under root and another check the results."""
    expect(writer.server_version()[:2], (3, 9))
    _, stat = writer.create(root, b"v0", include_data=True)
    expect((stat.version, stat.dataLength), (0, 2))
    expect(writer.create(root + "/job-", sequence=True), root + "/job-0000000000")

    def swap(child):
        transaction = writer.transaction()
        transaction.create(f"{root}/{child}")
        transaction.check(root, 0)
        transaction.set_data(root, child.encode())
        return transaction.commit()

    created, checked, stat = swap("won")
    expect((created, checked, stat.version), (root + "/won", True, 1))
    expect([type(result) for result in swap("lost")[:2]], [RolledBackError, BadVersionError])

    reader.sync(root)
    expect(reader.get(root)[0], b"won")
    expect(sorted(reader.get_children(root)), ["job-0000000000", "won"])
    expect_error(NotEmptyError, reader.delete, root)

    user, secret = root[1:], root + "/secret"
    writer.create(secret, b"hidden", acl=[make_digest_acl(user, "password", all=True)])
    reader.sync(root)
    expect_error(NoAuthError, reader.get, secret)
    reader.add_auth("digest", user + ":password")
    expect(reader.get(secret)[0], b"hidden")

    # Unanswered writes of one session take effect in the order sent.
    pending = [writer.set_async(root, b"%d" % version, version) for version in range(1, 101)]
    expect([result.get(timeout=PATIENCE).version for result in pending], list(range(2, 102)))

    writer.set("/config", root.encode())
    writer.create("/config" + root)
    for session in (writer, reader):
        wait_until(lambda: session.config == root.encode() and user in session.config_children)


def main(roaming_hosts, pinned_hosts):
    roaming, pinned = Session("roaming", roaming_hosts), Session("pinned", pinned_hosts)
    exercise(roaming, pinned, "/before")

    # The roaming session holds the lock and waits for the election; the pinned
    # one does the reverse. So each role meets both sides of the failover.
    held, wanted = roaming.Lock("/lock", "roaming"), pinned.Lock("/lock", "pinned")
    expect(held.acquire(timeout=PATIENCE), True)
    background(wanted.acquire)
    wait_until(lambda: held.contenders() == ["roaming", "pinned"])

    leaders, resign = [], threading.Event()

    def campaign(session):
        def lead():
            leaders.append(session.name)
            resign.wait()

        election = session.Election("/election", session.name)
        background(lambda: election.run(lead))
        return election

    campaign(pinned)
    wait_until(lambda: leaders)
    election = campaign(roaming)
    wait_until(lambda: election.contenders() == ["pinned", "roaming"])

    print("ready", flush=True)
    input()

    for session in (roaming, pinned):
        session.retry(session.sync, "/")
        expect(KazooState.LOST in session.states, False)
        expect(session.client_id[0], session.first_id)
        expect(session.exists("/" + session.name).ephemeralOwner, session.first_id)

    expect((held.contenders(), wanted.is_acquired), (["roaming", "pinned"], False))
    held.release()
    wait_until(lambda: wanted.is_acquired)

    expect(leaders, ["pinned"])
    resign.set()
    wait_until(lambda: leaders == ["pinned", "roaming"])

    exercise(pinned, roaming, "/after")
    print("disconnects:", *(s.states.count(KazooState.SUSPENDED) for s in (roaming, pinned)))

    roaming.stop()
    wait_until(lambda: pinned.exists("/roaming") is None)
    pinned.stop()


main(*sys.argv[1:])
