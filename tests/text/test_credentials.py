"""The redactor hides real credentials, and leaves ordinary code exactly as it is."""

import base64
import json
import random
import string
import textwrap

import pytest

from ringback_local.machine.installation import Installation
from ringback_runtime.approvals.approval import why_unshowable
from ringback_runtime.policy.request import Request
from ringback_runtime.text.redactor import REDACTED, Redactor
from tests.support.scan_samples import SETS, judged

CODE = r"""
token = base64.b64encode(raw)
secret = hashlib.sha256(seed).hexdigest()
password = self.settings.db_password2
token: OAuth2TokenResponse
login(token=refreshToken2, password=hashedPassword1)
api_key = config_v2["api_key"]
self, private_key: MLDSA44Ed25519PrivateKey
clientSecret: process.env.AUTH_AZURE_AD_B2C_SECRET,
{token:e.a1+t.b2*n.c3,x:1}
postgres://app:${DB_PASSWORD}@db/orchard
postgres://app:$DB_PASSWORD@db postgres://app:$(DB_PASSWORD)@db postgres://app:%DB_PASSWORD%@db
f"postgresql://{user}:{quote(password)}@{host}" "mysql://%s:%s@%s" "amqp://%(user)s:%(pw)s@mq"
"redis://:#{ENV['REDIS_PW']}@cache" https://ci:${{secrets.PAT}}@git.example.test
postgres://user:password@localhost postgres://postgres:postgres@db https://me:<token>@host
https://x:****@host http://localhost:8080?to=me@example.test docker://node:alpine@sha256:0a1b
re.compile(r"://[^:]+:([^@]+)@")
<div class="sk-fading-circle-container sk-cube-grid-item-12">
from hub import hf_hub_download_with_retries_and_backoff
ANTHROPIC_API_KEY=sk-ant-api03-xxxxxxxxxxxxxxxxxxxxxxxx
SLACK_TOKEN=xoxb-your-bot-token
aws_access_key_id = AKIAIOSFODNN7EXAMPLE
login(user="wren", password="password123")
API_KEY=your-api-key-here-123
password_file: /run/secrets/db_password2
secret: orchard-tls-cert-v2
STORAGE_KEY = "orchardSettings2"
"NextToken": "CpHNsscimcV5oH7bSbub03CI2Qms5"
arn:aws:secretsmanager:us-west-2:123456789012:secret:OrchardDatabase-a1b2c3
Authorization: Bearer ${ACCESS_TOKEN_V2}
if pem.startswith("-----BEGIN PRIVATE KEY-----"):
    digest = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
pem = f"-----BEGIN RSA PRIVATE KEY-----\n{body}\n-----END RSA PRIVATE KEY-----"
KEY="-----BEGIN PRIVATE KEY-----\nYOUR KEY HERE\n-----END PRIVATE KEY-----"
Refund order 20261231
OBJECT_KEY = "uploads/2024/01/IMG_4032.jpg"
S3_KEY=exports/2026-12-31/a1b2c3d4.csv ./upload.sh
S3_KEY=builds/9f86d081884c7d65/out BLOB_KEY=9f86d081884c7d65.png LOG_KEY=logs/dt=2026-12-31/p0.gz
PRIVATE_KEY=/etc/ssl/k3Xq9ZpL/id2 TLS_KEY=srv01-2026-q4.pem PWD=/tmp/tmpA8x3Kq9z
existingSecret: postgres-credentials-2024
imagePullSecret: harbor-prod-2024
secret: orchard-tls-2024
TRANSLATION_KEY = "checkout.step3.h1"
REDIS_KEY = "user:1042:cart:v2"; SORT_KEY = "ORDER#2026-12-31#0042"; FLAG_KEY = "exp-q3-2026-b2"
LOCK_KEY=deploy-a1b2c3d4 METRIC_KEY=http.p99.5xx.eu1 RENDER_PASS=shadow_map_2048
render_pass = vkRenderPass2KHR
shadowPass = cascadedShadow2048; first_pass = "gbuffer-1080p-x2"
password = options?.password2
password: Optional[Argon2Hash3]
DB_PASSWORD=$(pass-show-db2) DB_PASSWORD=${PW_2024:-none} PGPASSWORD=$PW2&&./run2024
pg://a:YOUR_PASSWORD@db pg://a:my-password@db pg://a:changeme@db pg://a:$dbPass@db
https://jo:a%20secret@example.test dotenv://:key_1234@example.test
http://localhost:5173/@vite/client https://cdn.test:8443/npm/Xk29fjLq81zP@2.1.0/a.js
https://git.test:acme/orchard.git@v2 http://web:$PORT/u/jo@example.test file://C:/Users/jo@work/a
http://host:port/path@rev http://{host}:{port}/pkg@1 redis://cache:6379/0?client=jo@example.test
pg://a:${PW}@db/x?user=jo@example.test mongodb://a:27017,b:27017/db?appName=jo@home
API_KEY=os.environ[KEY_2] TOKEN=$(cat<token2.txt) API_KEY=${KEY_V2:-$OLD2KEY} TOKEN=[a-zA-Z0-9]{32}
token = tokens[i+1]&0x7f3a; api_key=loadKey(cfg.s3Bucket,2) secret: Box<Ed25519Key>
kSecPassphrase = CFStringRef.in_dll( kSecToken = CFStringRef.in_dll(lib,x)
""".strip()
BODY = textwrap.wrap(base64.b64encode(random.Random(1).randbytes(200)).decode(), 64)
KEY = ["-----BEGIN RSA PRIVATE KEY-----", *BODY, "-----END RSA PRIVATE KEY-----"]
QUOTED_KEYS = {
    "plain": "\n".join(KEY),
    "json": json.dumps("\n".join(KEY)),
    "diff": "\n".join(f"-{each}" for each in KEY),
    "joined": " +\n".join(f'    "{each}\\n"' for each in KEY),
    "grep": "\n".join(f"deploy/id_rsa:{n}:{each}" for n, each in enumerate(KEY)),
    "encrypted": "\n".join([KEY[0], "Proc-Type: 4,ENCRYPTED", "DEK-Info: DES,0A1B", "", *KEY[1:]]),
    "cut short": "\n".join(KEY[:3]),
}


@pytest.mark.parametrize("code", [*CODE.split("\n"), pytest.param(CODE, id="all of it")])
def test_ordinary_code_is_left_as_it_is(code):
    assert Redactor()(code) == code


def test_code_reaches_the_agent_and_the_owner_unchanged(relay, pair):
    chat = pair(relay)
    chat.say(CODE)
    relay.sleep(10)
    assert relay.task().description == CODE
    assert why_unshowable(relay.context.read(), Request(kind="command", subject=CODE)) is None
    relay.finish(relay.claim("1"), f"```\n{CODE}\n```")
    relay.sleep(10)
    assert CODE in chat.texts[-1]


@pytest.mark.parametrize(
    "line",
    [
        *("API_KEY={}", "  token: {}", "password = '{}'", "Authorization: Bearer {}", "ghp_{}"),
        *("-sk-ant-api03-{}", 'SECRET_KEY = "{}"', "redis://:{}@cache", r'"set token=\"{}\""'),
        *('"token": "https://example.test/?api_key={}"', 'headers.set("X-Api-Key", "{}")'),
    ],
)
@pytest.mark.parametrize("alphabet", [string.ascii_letters + string.digits, "0123456789abcdef"])
def test_generated_secrets_are_hidden(line, alphabet):
    chance, redact = random.Random(1), Redactor()
    for _ in range(50):
        secret = "".join(chance.choices(alphabet, k=40))
        shown = redact(line.format(secret))
        assert secret[-12:] not in shown
        assert redact(shown) == shown


@pytest.mark.parametrize(
    ("line", "password"),
    [
        ("postgres://app:{}@db/orchard", "damson"),
        ("postgres://app:{}@db/orchard", "pl@m$jam7"),
        *(
            ("postgres://app:{}@db/x", each)
            for each in (
                *("Foobar2024!", "testing4821", "MySecretPass", "Password1", "example2024"),
                *("yourock99", "$uperman77", "wrong-horse", "secret_2024", "k9xxxxxQ2", "a{b}7Kq2"),
            )
        ),
        *(
            ("DB_PASSWORD={} ./run", each)
            for each in ("k9&Xq2!vLp0zR7", "Tom&Jerry2024", "!k9Xq2vLp0zR7", "k9(Xq2;vL<p0zR7")
        ),
        *(
            (line, "Xk29fjLq81zP")
            for line in ("DB_PWD={}", "Uid=app;Pwd={};", "REDIS_PW={}", "PGPASS={}", "dbPass: {}")
        ),
        *(
            ("postgres://app:{}@db/x", each)
            for each in ("plum/jam", "Xk29/fjLq81zP+w==", "/Xk29fjLq81zP", "12/Xk29fjLq81zP")
        ),
        ("https://ci:{}@git.example.test/a/b.git", "wJalr2XUtn/K7MDENG/bPx9Rfi"),
        ("https://ci:{}@git.example.test", "Summer/2024"),
        *(
            (line, each)
            for line in ("API_KEY={}", "export AUTH_TOKEN={} && ./run", "  api_key: {}")
            for each in ("k9&Xq2!vLp0zR7", "@vd*5SGGKu(kPc#so2h]", "4(i36p%s&oc*0xyo6g=6&f")
        ),
        ("?api_key={}&user=wren", "Xk29fj(Lq81zP"),
        ("  password: {}", "k9?Xq2&vLp0zR7"),
        ("DB_PASS={}", "summer_garden_2024"),
        ("STRIPE_KEY={}", "live-Xk29fjLq81zP"),
        ("DB_PASSWORD={}", "correcthorse42"),
        ("POSTGRES_PASSWORD: {}", "summer_garden_2024"),
        ('password="{}"', "Correct-Horse-9"),
        ('password="{}"', "BNwWa1UUsa12!uKW"),
        ("JWT_SECRET={}", "ripe-plums-2024"),
    ],
)
def test_a_password_that_a_person_chose_is_hidden(line, password):
    assert Redactor()(line.format(password)) == line.format(REDACTED)


@pytest.mark.parametrize("form", QUOTED_KEYS)
def test_a_private_key_is_hidden_and_what_follows_is_not(form):
    shown = Redactor()(f"{QUOTED_KEYS[form]}\nThat is the key.")
    assert [each for each in BODY if each in shown] == []
    assert shown.endswith("\nThat is the key.")


@pytest.mark.parametrize(("name", "least"), list(zip(SETS, (37, 35), strict=True)))
def test_it_finds_most_secret_samples_and_changes_no_other(name, least):
    changed = [label for label, text, _ in judged(name) if Redactor().holds_credential(text)]
    assert set(changed) == {"secret"}
    assert len(changed) >= least


def test_a_lent_files_passwords_are_hidden_and_its_ordinary_values_are_not(environment, tmp_path):
    ordinary = {
        "DB_HOST": "localhost",
        "JWT_SECRET": "development",
        "PGPASSWORD": "postgres",
        "DB_USER": "vineyard",
        "TEST_DB_PASSWORD": "vineyard",
        "AUTHOR": "Wren Alder",
        "AUTH_URL": "http://localhost:3000",
        "AUTH_PROVIDER": "Keycloak",
        "TOKEN_TTL": "604800",
        "TLS_KEY": "./certs/key.pem",
        "BUCKET": "orchard-uploads-eu-west-1",
        "API_KEY": "${SHARED_KEY}",
        "KEYBOARD": "Dvorak",
    }
    secret = {"DB_PASSWORD": "damson", "smtpPass": "48151623", "SESSION": "f3a9c1d7e5b2084617ac"}
    lines = [f"{name}={value}" for name, value in (ordinary | secret).items()]
    text = "\n".join([*lines, "MQ=amqp://app:quince@mq", "REDIS_PW=sloe"])
    (file := tmp_path / ".env").write_text(text)
    installation = Installation(environment)
    (installation.data_dir / "snapshots").mkdir(exist_ok=True)
    installation.lent.add(file)
    redact = installation.context().redact
    assert [each for each in [*ordinary.values(), "sloe gin"] if redact(each) != each] == []
    assert [each for each in [*secret.values(), "quince"] if redact(each) != REDACTED] == []
    assert "sloe" not in redact(text)
