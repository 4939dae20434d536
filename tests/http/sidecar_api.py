"""Plain HTTP requests to a sidecar, as a user would write them."""

import base64
import http.client
import json
from dataclasses import dataclass, field, replace
from urllib.parse import quote

from clusters import TrueKeeper, eventually


def encoded(data):
    return base64.b64encode(data).decode()


def data_of(body):
    return base64.b64decode(body["data"])


def create(path, data=b"", **more):
    return {"op": "create", "path": path, "data": encoded(data), **more}


def set_data(path, data, **more):
    return {"op": "set", "path": path, "data": encoded(data), **more}


@dataclass(frozen=True)
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def ok(self, status=None):
        """The JSON body of a success."""
        assert self.status == status if status else self.status in (200, 201, 204), self.body
        return json.loads(self.body) if self.body else None

    def refused(self, status, code):
        """The problem document of that refusal."""
        assert self.headers["Content-Type"] == "application/problem+json", self.body
        problem = json.loads(self.body)
        assert (self.status, problem["status"], problem["code"]) == (status, status, code), problem
        return problem


class Stream:
    """A watch's server-sent events."""

    def __init__(self, response):
        assert response.status == 200, response.read()
        assert response.headers["Content-Type"] == "text/event-stream"
        self.response = response
        self.last_id = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.response.close()

    def message(self):
        """The fields of the next message, or None at the end of the stream."""
        fields = {}
        while (line := self.response.readline()) != b"\n":
            if not line:
                return None
            name, value = line.decode().rstrip("\n").split(": ", 1)
            fields[name] = value
        self.last_id = fields.get("id", self.last_id)
        return fields

    def event(self):
        """The next write, or None at the end of the stream."""
        while (fields := self.message()) and "event" not in fields:
            if "data" in fields:
                event = json.loads(fields["data"])
                assert event["zxid"] == fields["id"]
                return event
        return None

    def changes(self):
        return [(change["kind"], change["path"]) for change in self.event()["changes"]]


@dataclass(frozen=True)
class Api:
    cluster: TrueKeeper
    node: int = 0
    headers: dict = field(default_factory=dict)
    source: str = "127.0.0.1"

    def on(self, node):
        return replace(self, node=node)

    def sending(self, headers):
        return replace(self, headers=self.headers | headers)

    def signed_in(self, credentials):
        return self.sending({"Authorization": f"Basic {encoded(credentials.encode())}"})

    def in_new_session(self, timeout="30s"):
        secret = self.call("POST", f"/v1/sessions?timeout={timeout}").ok(201)["secret"]
        return self.sending({"TrueKeeper-Session": secret})

    @property
    def session_id(self):
        return self.call("GET", "/v1/sessions/current").ok()["id"]

    def send(self, method, url, body=None):
        """Starts a request, and returns its connection."""
        address = self.cluster.url(self.node).removeprefix("http://")
        connection = http.client.HTTPConnection(
            address, timeout=40, source_address=(self.source, 0)
        )
        headers = {"Connection": "close"} | self.headers
        connection.request(method, quote(url, safe="/?&=%:+"), body, headers)
        return connection

    def call(self, method, url, body=None):
        with self.send(method, url, body).getresponse() as response:
            return Answer(response.status, response.headers, response.read())

    def get(self, path):
        return self.call("GET", f"/v1/nodes{path}")

    def put(self, path, data=b""):
        return self.call("PUT", f"/v1/nodes{path}", data)

    def delete(self, path):
        return self.call("DELETE", f"/v1/nodes{path}")

    def txn(self, *ops):
        return self.call("POST", "/v1/txn", json.dumps({"ops": ops}))

    def history(self, path):
        return self.call("GET", f"/v1/history{path}")

    def waiters(self, path, count):
        """The queue of a lock, once it is so long."""

        def state():
            lock = self.call("GET", f"/v1/locks{path}").ok()
            return len(lock["waiting"]) == count and lock

        return eventually(state, f"{count} waiters")["waiting"]

    def watch(self, path):
        return Stream(self.send("GET", f"/v1/watch{path}").getresponse())
