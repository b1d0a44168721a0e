"""A pytest plugin that runs kazoo's installed tests against servers of our choosing.

The variable PLAN holds the plan of kazoosuite_test.go as JSON. Each result is
printed as "result: OUTCOME NAME".
"""

import json
import os
import re
import subprocess
import types

import pytest
from kazoo.client import KazooClient
from kazoo.protocol.connection import ConnectionHandler
from kazoo.testing import common, harness

plan = json.loads(os.environ["PLAN"])
command, ports = plan["Command"], plan["Ports"]
ServerInfo = common.ServerInfo


def server_info(number, _client, _election, _leader, _admin, role):
    return ServerInfo(number, *ports[4 * number - 4 : 4 * number], role)


def start_server(args):
    """Takes the java command that kazoo has put together."""
    with open(args[-1], "a") as config:
        config.write("clientPortAddress=127.0.0.1\nadmin.enableServer=false\n")
    if os.path.basename(command[0]) == "java":
        args = command + args[1:]
    else:
        wanted = ("-Dreadonlymode.", "-Djava.security.auth.", "-Dzookeeper.Digest")
        args = command + ["--config", args[-1]] + ["--set=" + arg[2:] for arg in args if arg.startswith(wanted)]
    # The server must not outlive this process, however that ends.
    return subprocess.Popen(["setpriv", "--pdeathsig", "KILL"] + args)


def reconfig_async(client, joining, *rest, original=KazooClient.reconfig_async):
    """Moves the member that one test gives fixed ports onto ports of ours, the unused admin ports."""
    return original(client, joining and joining.replace(":1234:2345:", f":{ports[3]}:{ports[7]}:"), *rest)


KazooClient.reconfig_async = reconfig_async
common.ServerInfo = server_info
common.subprocess = types.SimpleNamespace(Popen=start_server)


@pytest.fixture(autouse=True)
def distant_server(request, monkeypatch):
    """Delays each request in the tests whose main thread must wake before the next reply comes.

    It has to see the session before SASL fails, or the lock free before the next holder
    takes it. Over loopback, coordd can answer sooner than a thread is scheduled.
    """
    if request.node.name in ("test_invalid_sasl_auth", "test_lock"):
        write = ConnectionHandler._write

        def delayed(connection, *args):
            connection.handler.sleep_func(0.05)
            return write(connection, *args)

        monkeypatch.setattr(ConnectionHandler, "_write", delayed)


def name(nodeid):
    return nodeid.split("::", 1)[1].replace("::", ".")


def is_wanted(test):
    return re.fullmatch(plan["Only"], test) and not re.fullmatch(plan["LeftOut"], test)


def pytest_collection_modifyitems(items):
    """Keeps the tests that have a server. The others tell nothing of it, and some dial elsewhere."""
    served = [item for item in items if item.cls and issubclass(item.cls, harness.KazooTestHarness)]
    wanted = [item for item in served if is_wanted(name(item.nodeid))]
    items[:] = wanted[plan["Shard"] :: plan["Shards"]]


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        print(f"\nresult: {report.outcome} {name(report.nodeid)}", flush=True)
