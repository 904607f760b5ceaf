"""A real broker with a listener for each way of signing in, and the certificates for them."""

import subprocess
from pathlib import Path

from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from tests.support import Broker, Kafka, free_port, wait_until
from tests.support.broker import ONE_NODE, SASL_PASSWORD, SASL_USER

KEY_PASSWORD = "key-horse-staple"
CONNECTION_STRING = (
    "Endpoint=sb://hub.invalid/;SharedAccessKeyName=app;SharedAccessKey=a2V5+aG9yc2U="
)
LOGIN = "org.apache.kafka.common.security"
LISTENERS = {"TLS": "SSL", "MTLS": "SSL", "LOGIN": "SASL_SSL", "TOKEN": "SASL_SSL"}


def certify(folder, name, signer=None, key_password=None):
    """Writes NAME.key and NAME.crt, for 127.0.0.1. With no signer it is an authority."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
    command += ["-passout", f"pass:{key_password}"] if key_password else ["-noenc"]
    if signer:
        command += ["-CA", f"{signer}.crt", "-CAkey", f"{signer}.key"]
        command += ["-addext", "subjectAltName=IP:127.0.0.1"]
        command += ["-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


class SecuredBroker(Broker):
    """`address` stays plain, for the tests' own client. `cluster` gives a topology's `kafka`."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in LISTENERS}
        certify(folder, "ca")
        certify(folder, "other-ca")
        certify(folder, "broker", "ca")
        certify(folder, "client", "ca", KEY_PASSWORD)
        certify(folder, "stranger", "other-ca", KEY_PASSWORD)
        store = folder / "broker.pem"
        store.write_text((folder / "broker.key").read_text() + (folder / "broker.crt").read_text())
        protocols = [f"{name}:{protocol}" for name, protocol in LISTENERS.items()]
        scram = f"{LOGIN}.scram.ScramLoginModule required;"
        settings = {
            "listener.security.protocol.map": ",".join(
                [ONE_NODE["listener.security.protocol.map"], *protocols]
            ),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": store,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": folder / "ca.crt",
            "listener.name.mtls.ssl.client.auth": "required",
            "listener.name.login.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.login.plain.sasl.jaas.config": (
                f'{LOGIN}.plain.PlainLoginModule required user_{SASL_USER}="{SASL_PASSWORD}" '
                f'user_$ConnectionString="{CONNECTION_STRING}";'
            ),
            "listener.name.login.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.login.scram-sha-512.sasl.jaas.config": scram,
            "listener.name.token.sasl.enabled.mechanisms": "OAUTHBEARER",
            "listener.name.token.oauthbearer.sasl.jaas.config": (
                f"{LOGIN}.oauthbearer.OAuthBearerLoginModule required "
                'unsecuredLoginStringClaim_sub="broker";'
            ),
            # With this set, a session ends when its token expires. Without it, never.
            "listener.name.token.oauthbearer.connections.max.reauth.ms": 3_600_000,
        }
        listeners = [f"{name}://{address}" for name, address in self.addresses.items()]
        super().__init__(folder, settings=settings, more_listeners=listeners)

    def start(self):
        super().start()
        client = Kafka(self.address)
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            info = ScramCredentialInfo(mechanism, 4096)
            user = UserScramCredentialUpsertion(SASL_USER, info, SASL_PASSWORD.encode())
            client.admin.alter_user_scram_credentials([user])[SASL_USER].result(60)

        def known():
            asked = client.admin.describe_user_scram_credentials([SASL_USER])[SASL_USER]
            return not asked.exception(60) and len(asked.result().scram_credential_infos) == 2

        wait_until(known, "the SCRAM user")

    def cluster(self, listener, properties=None):
        trust = {"ssl.ca.location": self.folder / "ca.crt"}
        protocol = {} if listener == "TOKEN" else {"security.protocol": LISTENERS[listener]}
        return {
            "brokers": self.addresses[listener],
            "properties": protocol | trust | (properties or {}),
        }
