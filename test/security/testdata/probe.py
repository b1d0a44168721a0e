"""Answers each line of tab-separated name=value pairs with one line. See probe_test.go."""

import os
import sys
import uuid

from kazoo.client import KazooClient
from kazoo.exceptions import ConnectionClosedError, InvalidACLError, KazooException, NoAuthError
from kazoo.security import CREATOR_ALL_ACL


def configure(request):
    options = {"hosts": request["address"], "timeout": 30, "connection_retry": {"max_tries": 0}, "read_only": "readOnly" in request}
    if "trust" in request:
        options.update(use_ssl=True, ca=request["trust"], certfile=request.get("key"), keyfile=request.get("key"))
    if "digest" in request:
        options["auth_data"] = [("digest", request["digest"])]
    if "user" in request:
        options["sasl_options"] = {"mechanism": "DIGEST-MD5", "username": request["user"], "password": request["password"]}
    if "principal" in request:
        # The service's name comes from the host's. Each keytab has one principal.
        options.update(hosts=request["address"].replace("127.0.0.1", "localhost"), sasl_options={"mechanism": "GSSAPI"})
        os.environ.update(KRB5_CONFIG=request["krb5conf"], KRB5_CLIENT_KTNAME=request["keytab"], KRB5CCNAME=f"MEMORY:{uuid.uuid4()}")
    return options


def answer(request):
    client = KazooClient(**configure(request))

    def wait(event):
        # kazoo's own waits go on after it has given up, as it does on an error code that it does not know.
        while not event.wait(0.01):
            if client._connection.connection_stopped.is_set():
                raise ConnectionClosedError()
        return event

    try:
        wait(client.start_async())
        if "read" in request:
            wait(client.get_async(request["read"])).get()
            return "allowed"
        if "join" in request:
            members, _ = wait(client.reconfig_async(request["join"], None, None, int(request["version"]))).get()
            return "listed" if request["join"] in members.decode() else repr(members)
        acl, _ = client.get_acls(wait(client.create_async(request["create"], acl=CREATOR_ALL_ACL)).get())
        return " & ".join(sorted(f"{entry.id.scheme}:{entry.id.id}" for entry in acl))
    except InvalidACLError:
        return "anonymous"
    except NoAuthError:
        return "denied"
    except KazooException as error:
        return f"refused: {type(error).__name__}"
    finally:
        client.stop()


for line in sys.stdin:
    print(answer(dict(pair.split("=", 1) for pair in line.rstrip("\n").split("\t"))), flush=True)
