"""A SASL login on a bare session, where the server's verdict is plain to see."""

from clusters import Cluster
from clusters.raw import RawSession
from kazoo.protocol.serialization import SASL
from puresasl.client import SASLClient

AUTH_FAILED = -115


def sasl_verdict(cluster: Cluster, user: str, password: str) -> int:
    """The error code that ends the exchange, or 0 once the server has also proved itself."""
    client = SASLClient("zk-sasl-md5", "zookeeper", "DIGEST-MD5", username=user, password=password)
    with RawSession(cluster.connect()) as session:
        token = b""
        for _ in range(2):
            reply = session.call(SASL(token))
            if reply.error:
                return reply.error
            token = client.process(reply.value[0])
    assert client.complete
    return 0
