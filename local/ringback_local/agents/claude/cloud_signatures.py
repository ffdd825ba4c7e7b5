"""Signs requests as AWS and Google ask, so that neither's library need be installed."""

import hmac
import json
from base64 import urlsafe_b64encode
from datetime import datetime
from hashlib import sha256
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from ringback_local.agents.protocol import Sign

AwsKeys = tuple[str, str, str | None]
"""An access key's id, its secret, and any session token."""


def signed_for_bedrock(request: Sign, keys: AwsKeys, region: str, now: datetime) -> dict[str, str]:
    """Returns the headers of AWS's Signature Version 4 for a request. `now` is in UTC."""
    (key_id, secret, token), url = keys, urlsplit(request.url)
    stamp, scope = f"{now:%Y%m%dT%H%M%SZ}", f"{now:%Y%m%d}/{region}/bedrock/aws4_request"
    headers = {"host": url.netloc, "x-amz-date": stamp}
    if token:
        headers["x-amz-security-token"] = token
    query = urlencode(sorted(parse_qsl(url.query, keep_blank_values=True)), quote_via=quote)
    lines, names = "".join(f"{name}:{headers[name]}\n" for name in headers), ";".join(headers)
    canonical = "\n".join([request.method, quote(url.path), query, lines, names, request.digest])
    text = f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{sha256(canonical.encode()).hexdigest()}"
    signature = f"AWS4{secret}".encode()
    for step in (*scope.split("/"), text):
        signature = hmac.digest(signature, step.encode(), sha256)
    fields = f"Credential={key_id}/{scope}, SignedHeaders={names}, Signature={signature.hex()}"
    return headers | {"authorization": f"AWS4-HMAC-SHA256 {fields}"}


def googles_assertion(account: dict[str, str], audience: str, now: int) -> str:
    """Returns the signed token with which a Google service account asks for access."""
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import padding, rsa

    key = serialization.load_pem_private_key(account["private_key"].encode(), None)
    if not isinstance(key, rsa.RSAPrivateKey):
        raise TypeError("Google's keys are RSA")
    scope = "https://www.googleapis.com/auth/cloud-platform"
    claims = {"iss": account["client_email"], "scope": scope, "aud": audience}
    parts = ({"alg": "RS256", "typ": "JWT"}, claims | {"iat": now, "exp": now + 3600})
    text = b".".join(urlsafe_b64encode(json.dumps(each).encode()).rstrip(b"=") for each in parts)
    signature = key.sign(text, padding.PKCS1v15(), hashes.SHA256())
    return b".".join([text, urlsafe_b64encode(signature).rstrip(b"=")]).decode()
