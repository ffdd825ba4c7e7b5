"""Whether a failed request is safe to repeat depends on how far it got."""

import datetime
import ipaddress
import os
import socket
import ssl
import threading
from contextlib import contextmanager, suppress

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ringback_runtime.channels import http, twilio
from ringback_runtime.settings.schema import Settings


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    made = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    (path := tmp_path / "server.pem").write_bytes(made.public_bytes(pem) + private)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(path))
    return path


@contextmanager
def server(behave):
    def serve():
        with listener.accept()[0] as connection, suppress(OSError):
            behave(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield f"https://127.0.0.1:{listener.getsockname()[1]}"
        thread.join(5)


def post(url):
    http.request("POST", url, data="plums")


def ring(url):
    settings = Settings(twilio_account_sid="AC" + "0" * 32, twilio_auth_token="0" * 32)
    settings = settings.model_copy(update={"twilio_api_url": url})
    twilio.place_call(settings, "+15555550100", "call", detects_voicemail=False)


def outcome(ask, behave):
    with server(behave) as url, pytest.raises(http.ServiceFailure) as failure:
        ask(url)
    return failure.value.outcome


@pytest.mark.parametrize("ask", [post, ring])
def test_a_handshake_that_is_reset_sent_nothing(ask):
    assert outcome(ask, lambda connection: connection.recv(1)) == "not_sent"


@pytest.mark.parametrize("ask", [post, ring])
def test_a_tls_fault_after_the_request_may_follow_its_effect(ask, certificate):
    def garble_the_answer(connection):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        with context.wrap_socket(connection, server_side=True) as secured:
            secured.recv(4096)
            os.write(secured.fileno(), b"HTTP/1.1 200 OK\r\n\r\n")
            while os.read(secured.fileno(), 4096):
                pass

    assert outcome(ask, garble_the_answer) == "unknown"


def answering_with(certificate):
    def answer(connection):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        with context.wrap_socket(connection, server_side=True) as secured:
            secured.recv(4096)
            secured.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")

    return answer


def test_each_connection_checks_the_certificates_name_and_authority(certificate, monkeypatch):
    answer = answering_with(certificate)
    with server(answer) as url:
        assert http.request("GET", url).status_code == 204
    assert outcome(lambda url: post(url.replace("127.0.0.1", "localhost")), answer) == "not_sent"
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    assert outcome(post, answer) == "not_sent"
