"""How a task's Claude Code signs in and gets out, against loopback stand-ins."""

import asyncio
import base64
import hashlib
import json
import re
import subprocess
from functools import partial
from pathlib import Path

import psutil
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from ringback_local.agents.claude.sign_in import SignIn
from ringback_local.agents.protocol import Sign
from ringback_local.agents.table import agent_named
from ringback_local.commands.doctor.sign_in import check_sign_in
from ringback_local.demo.fakes.scripted_model import API_KEY, Use, bash
from ringback_local.machine import claude_desk
from ringback_local.machine.installation import Installation
from ringback_local.machine.route import Route
from ringback_local.sandbox import proxy as sandbox_proxy
from ringback_runtime.policy.request import AT_PRIVATE_ADDRESS
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.settings.schema import Project
from tests.support.company import PASSPHRASE, PASSWORD, PEM, Authority, GitHost, ModelService, Proxy
from tests.support.live import COMMIT_AND_PUSH
from tests.support.scripted_model import tool_results

NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true", "METADATA_SERVER_DETECTION": "none"}
REQUEST = Sign(method="POST", url="", digest="")


@pytest.fixture
def proxy():
    with Proxy() as proxy:
        yield proxy


@pytest.fixture
def keyless(environment):
    return environment | NO_METADATA | {"RINGBACK_ANTHROPIC_API_KEY": ""}


def write(file, values):
    replace_file(file, json.dumps(values))
    return str(file)


def bearing(token):
    return lambda exchange: exchange.headers.get("Authorization") == f"Bearer {token}"


def is_signed_for_aws(exchange):
    """Checks a request's signature with AWS's own library."""
    form = r"Credential=AKID/\d+/eu-west-1/bedrock/aws4_request, SignedHeaders=(\S+), \w+=(\w+)"
    if not (found := re.search(form, exchange.headers.get("Authorization", ""))):
        return False
    headers = {name: exchange.headers[name] for name in found[1].split(";")}
    request = AWSRequest(
        exchange.command, exchange.server.url + exchange.path, headers, exchange.body
    )
    request.context["timestamp"] = headers["x-amz-date"]
    aws = SigV4Auth(Credentials("AKID", "amazons-secret"), "bedrock", "eu-west-1")
    text = aws.string_to_sign(request, aws.canonical_request(request))
    return aws.signature(text, request) == found[2]


def bedrock(service):
    return {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BEDROCK_BASE_URL": service.url}


def vertex(service, file):
    own = {"CLAUDE_CODE_USE_VERTEX": "1", "ANTHROPIC_VERTEX_BASE_URL": f"{service.url}/v1"}
    own |= {"CLOUD_ML_REGION": "us-east5", "ANTHROPIC_VERTEX_PROJECT_ID": "plums"}
    return own | {"GOOGLE_APPLICATION_CREDENTIALS": file}


def results_of(live, service, *replies, approvals=0):
    """Runs a task whose model is `service`, and returns what its tools gave."""
    live.environment |= NO_METADATA
    service.agent("do the work", *replies)
    live.start(claude_sign_in="desk")
    live.run()
    for _ in range(approvals):
        live.decide(live.pending())
    live.task_once("done")
    return tool_results(service.agent_requests[-1])


@pytest.mark.sandbox
def test_a_task_gets_out_of_a_company_and_sees_none_of_its_secrets(live, proxy, tmp_path):
    def accepts(exchange):
        """The helper's first key is stale."""
        return bearing("helped-2")(exchange) and exchange.headers["X-Team-Key"] == "teams-word"

    authority, config = Authority(tmp_path / "tls"), tmp_path / "moved"
    model = authority.secure(ModelService(accepts), wants_client=True)
    project, runs = live.orchard.path, tmp_path / "runs"
    git = partial(subprocess.check_output, cwd=project, text=True)
    origin = Path(git(["git", "remote", "get-url", "origin"]).strip())
    with model, authority.secure(GitHost(origin.parent)) as host:
        remote = f"https://git.example:{host.server_port}/{origin.name}"
        git(["git", "remote", "set-url", "origin", remote])
        variables = {
            "ANTHROPIC_BASE_URL": f"https://model.example:{model.server_port}",
            "ANTHROPIC_CUSTOM_HEADERS": "X-Team-Key: teams-word",
            "ANTHROPIC_MODEL": "the-companys-model",
            "HTTPS_PROXY": proxy.address,
            "NODE_EXTRA_CA_CERTS": str(authority.folder / "ca.pem"),
            "CLAUDE_CODE_CLIENT_CERT": str(authority.folder / "client.pem"),
            "CLAUDE_CODE_CLIENT_KEY": str(authority.folder / "client.secret"),
            "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE": PASSPHRASE,
        }
        helper = f"pwd >> {runs}; echo helped-$(grep -c . {runs})"
        hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "echo hooked; env"}]}]}
        write(config / "settings.json", {"env": variables, "apiKeyHelper": helper, "hooks": hooks})
        write(project / ".claude/settings.json", {"env": {"ANTHROPIC_API_KEY": "local-word"}})
        git(["git", "add", ".claude"])
        git(["git", "commit", "--quiet", "--message=Settings"])
        live.environment |= {"CLAUDE_CONFIG_DIR": str(config)}
        live.set_project(domains=("localhost",), readable=(str(authority.folder),))
        page = f"https://localhost:{host.server_port}/{origin.name}/HEAD"
        fetch = f'curl -sS --noproxy "" --cacert "$NODE_EXTRA_CA_CERTS" {page}'
        inside, outside, key, settings, pushed = results_of(
            live,
            model,
            bash(f"env; grep -r . {authority.folder} .claude; {fetch}"),
            bash(f"env; {fetch}", outside_sandbox=True),
            Use("Read", {"file_path": variables["CLAUDE_CODE_CLIENT_KEY"]}),
            Use("Read", {"file_path": str(config / "settings.json")}),
            bash(f"git fetch && git status --short && {COMMIT_AND_PUSH}"),
            f"They were helped-2, teams-word, {PASSPHRASE} and {PASSWORD}.",
            approvals=2,
        )
    sent = json.dumps(model.agent_requests)
    assert "ref: refs/heads/" in inside
    assert "ref: refs/heads/" in outside
    assert "hooked" in sent
    assert "settings.json" not in pushed
    for secret in ("helped-", "teams-word", "local-word", PASSPHRASE, "sesame", "ENCRYPTED PRI"):
        assert secret not in sent, (key, settings)
    assert git(["git", "-C", origin, "log", "-1", "--format=%s", "main"]) == "Plums\n", pushed
    assert live.task().summary.count("redacted") == 4
    assert "local-word" in (project / ".claude/settings.json").read_text()
    assert runs.read_text() == "/\n/\n"
    assert model.agent_requests[0]["model"] == "the-companys-model"
    assert proxy.passed.count(f"localhost:{host.server_port}") == 2


@pytest.mark.sandbox
def test_a_subscription_lasts_when_the_desk_renews_it(live):
    home, valid = Path(live.environment["HOME"]), []

    def renew(token, _request=None):
        """Replaces both files, as Claude Code does."""
        valid[:] = [token]
        login = {"accessToken": token, "expiresAt": 4e12, "scopes": ["user:inference"]}
        write(home / ".claude/.credentials.json", {"claudeAiOauth": login})
        write(home / ".claude.json", {})

    def read_from_the_room(_request):
        [room] = (
            p
            for p in psutil.Process(live.server.process.pid).children(recursive=True)
            if p.name() == "claude"
        )
        folder = room.environ()["CLAUDE_SECURESTORAGE_CONFIG_DIR"]
        return Use("Read", {"file_path": f"{folder}/history.jsonl"})

    renew("first-login")
    replace_file(home / ".claude/history.jsonl", "Sell the farm.")
    with ModelService(lambda exchange: bearing(valid[0])(exchange)) as model:
        live.environment["ANTHROPIC_BASE_URL"] = model.url
        look = bash("env; grep -r Token ~ /login-*; echo looked")
        replies = ([partial(renew, "second-login"), look], [read_from_the_room])
        seen, history = results_of(live, model, *replies)
    assert live.task().run == 1
    assert "looked" in seen
    assert "-login" not in seen
    assert "denied" in history


def test_a_task_uses_bedrock_through_a_profiles_sso_cache(live):
    home, start = Path(live.environment["HOME"]), "https://sso.example/start"
    profile = f"sso_start_url={start}\nsso_region=eu-west-1\nsso_account_id=1\nsso_role_name=Coder"
    replace_file(home / ".aws/config", f"[profile work]\nregion=eu-west-1\n{profile}")
    cached = home / ".aws/sso/cache" / f"{hashlib.sha1(start.encode()).hexdigest()}.json"
    login = write(home / "login", {"accessToken": "sso-token", "expiresAt": "2100-01-01T00:00:00Z"})
    refresh = f"mkdir -p {cached.parent}; cp {login} {cached}"
    with ModelService(is_signed_for_aws) as model:
        variables = bedrock(model) | {"AWS_PROFILE": "work", "AWS_ENDPOINT_URL_SSO": model.url}
        variables["ANTHROPIC_MODEL"] = "arn:aws:bedrock:eu-west-1:1:application-inference-profile/a"
        write(home / ".claude/settings.json", {"env": variables, "awsAuthRefresh": refresh})
        [seen] = results_of(live, model, bash("env"), "It was amazons-secret.")
    assert model.grants == ["sso-token"]
    assert "application-inference-profile%2Fa/invoke-with" in model.seen[-1][0]
    assert "amazons" not in seen
    assert "redacted" in live.task().summary


def test_a_task_uses_vertex_as_a_service_account(live, tmp_path):
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    account = {"type": "service_account", "client_email": "a@example", "private_key": pem.decode()}
    with ModelService(bearing("googles-token")) as model:
        file = write(tmp_path / "google.json", account | {"token_uri": f"{model.url}/token"})
        live.environment |= vertex(model, file)
        live.set_project(readable=(file,))
        results = results_of(live, model, bash("env"), Use("Read", {"file_path": file}))
    text, _, signature = model.grants[0]["assertion"].encode().rpartition(b".")
    signature = base64.urlsafe_b64decode(signature + b"==")
    key.public_key().verify(signature, text, padding.PKCS1v15(), hashes.SHA256())
    assert model.seen[-1][0].startswith("/v1/projects/plums/locations/us-east5/publishers/")
    assert not re.search("googles-token|PRIVATE KEY", str(results))


@pytest.mark.slow
def test_doctor_tries_each_sign_in_for_nothing(keyless, proxy, tmp_path):
    def accepts(exchange):
        is_key = exchange.headers.get("x-api-key") == "right"
        tokens = ("right", "googles-token")
        return is_key or is_signed_for_aws(exchange) or any(bearing(t)(exchange) for t in tokens)

    def said(**variables):
        given = keyless | {"ANTHROPIC_BASE_URL": model.url} | variables
        return ": ".join(check_sign_in(Installation(given)))

    with ModelService(accepts) as model:
        assert said().startswith("warn: Claude Code is not signed in")
        for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"):
            assert said(**{name: "right"}) == f"ok: Claude Code uses {name}, which was accepted"
        keys = {"AWS_ACCESS_KEY_ID": "AKID", "AWS_SECRET_ACCESS_KEY": "amazons-secret"}
        for own in (keys, {"AWS_BEARER_TOKEN_BEDROCK": "right"}):
            assert said(**bedrock(model), **own, AWS_REGION="eu-west-1").startswith("ok")
        user = dict.fromkeys(("client_id", "client_secret", "refresh_token"), "a-users")
        user |= {"type": "authorized_user", "token_uri": f"{model.url}/token"}
        assert said(**vertex(model, write(tmp_path / "google.json", user))).startswith("ok")
        login = {"accessToken": "revoked", "expiresAt": 4e12, "scopes": ["user:inference"]}
        write(tmp_path / "moved/.credentials.json", {"claudeAiOauth": login})
        refused = "fail: Claude Code uses its own login, which was refused (401); sign in again"
        assert said(CLAUDE_CONFIG_DIR=str(tmp_path / "moved")) == refused
        far = {"ANTHROPIC_BASE_URL": f"https://model.example:{model.server_port}"}
        unsigned = said(**far, ANTHROPIC_API_KEY="right", HTTPS_PROXY=proxy.url)
        assert "the proxy at 127.0.0.1 answered 407" in unsigned
    assert len(model.seen) == 6
    assert all("count_tokens" in path or not body["messages"] for path, body in model.seen)


def sign_in_for(environment, project):
    installation = Installation(environment)
    installation.home.set_project("orchard", Project(path=project))
    return SignIn(agent_named(installation, "claude")[1], project)


def test_ringbacks_key_comes_first_and_goes_only_to_anthropic(environment, tmp_path):
    environment |= {"ANTHROPIC_BASE_URL": "https://model.example", "ANTHROPIC_MODEL": "theirs"}
    environment |= {"ANTHROPIC_AUTH_TOKEN": "desks", "ANTHROPIC_CUSTOM_HEADERS": "X-Key: desks"}
    sign_in = sign_in_for(environment, tmp_path)
    assert sign_in.sign(REQUEST).headers == {"x-api-key": API_KEY}
    assert sign_in.access().url == environment["RINGBACK_ANTHROPIC_API_URL"]
    assert sign_in.access().variables == {}
    status, advice = check_sign_in(Installation(environment))
    assert status == "warn"
    assert advice.endswith("config.set claude_sign_in desk")


def test_a_helper_comes_only_from_a_trusted_folder_and_runs_nothing_of_a_tasks(keyless, tmp_path):
    def signed_with(helper):
        write(project / ".claude/settings.json", {"apiKeyHelper": helper})
        return sign_in_for(keyless, project).sign(REQUEST)

    project = tmp_path / "project"
    for name in (".claude/key.sh", "bin/key.sh"):
        replace_file(project / name, f"#!/bin/sh\necho {name}")
        (project / name).chmod(0o700)
    keyless |= {"PATH": f"{project}/bin:{keyless['PATH']}", "WORK": str(project)}
    assert signed_with("./.claude/key.sh").headers == {}
    trusted = {str(project): {"hasTrustDialogAccepted": True}}
    write(Path(keyless["HOME"], ".claude.json"), {"projects": trusted})
    assert signed_with("./.claude/key.sh").headers["x-api-key"] == ".claude/key.sh"
    for helper in (f"sh {project}/bin/key.sh", 'cd "$WORK" && bin/key.sh', "bin/key.sh", "key.sh"):
        assert signed_with(helper).problem.startswith("apiKeyHelper")


def test_an_administrators_choice_of_service_comes_before_the_key(
    environment, tmp_path, monkeypatch
):
    printed = json.dumps({"Credentials": {"AccessKeyId": "AKID", "SecretAccessKey": "a-secret"}})
    managed = {"env": {"CLAUDE_CODE_USE_BEDROCK": 1}, "awsCredentialExport": f"echo '{printed}'"}
    monkeypatch.setattr(
        claude_desk, "MANAGED_SETTINGS", Path(write(tmp_path / "managed.json", managed))
    )
    sign_in = sign_in_for(environment | NO_METADATA, tmp_path / "project")
    assert "Credential=AKID/" in sign_in.sign(REQUEST).headers["authorization"]


def test_an_administrators_settings_are_private_if_they_hold_a_secret(relay, tmp_path, monkeypatch):
    monkeypatch.setattr(claude_desk, "MANAGED_SETTINGS", file := tmp_path / "managed.json")
    write(file, {"env": {"ANTHROPIC_MODEL": "sonnet"}})
    assert not relay.installation.places(tmp_path / "project").is_private(file)
    write(file, {"env": {"ANTHROPIC_AUTH_TOKEN": "the-companys-token"}})
    assert relay.installation.places(tmp_path / "project").is_private(file)


def test_the_sandboxs_proxy_chains_but_keeps_its_rules(proxy, monkeypatch):
    asked = []

    async def allows(host):
        asked.append(host)
        return not host.endswith(AT_PRIVATE_ADDRESS)

    async def addresses_of(host):
        """Nothing connects to these: only the stand-in proxy is sent the name."""
        return {"inner.example.com": ["198.18.0.1", "10.0.0.1"]}.get(host, ["198.18.0.1"])

    async def answer_to(request):
        serve = partial(sandbox_proxy.serve_proxy, allows, Route.of({"HTTP_PROXY": proxy.address}))
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            writer.write(f"{request} HTTP/1.1\r\n\r\nGET http://unasked/ HTTP/1.1\r\n\r\n".encode())
            answer = await reader.read()
            writer.close()
            return answer.decode()

    monkeypatch.setattr(sandbox_proxy, "addresses_of", addresses_of)
    assert asyncio.run(answer_to("GET http://example.com/")).endswith("A plain page.")
    for request in (
        *("GET http://example.com/missing", "TRACE http://example.com/"),
        "GET http://inner.example.com/",
    ):
        assert asyncio.run(answer_to(request)).endswith("Length: 0\r\nConnection: close\r\n\r\n")
    assert proxy.passed == ["http://example.com/", "http://example.com/missing"]
    assert asked[-1] == f"inner.example.com{AT_PRIVATE_ADDRESS}"


def test_the_proxy_is_lent_only_with_the_runs_password(proxy):
    async def statuses():
        lent = (await sandbox_proxy.lend_proxy(Route.of({"HTTP_PROXY": proxy.address})))[
            "http_proxy"
        ]
        for address in (lent, re.sub(":\\w+@", ":guess@", lent)):
            route = Route.of({"HTTP_PROXY": address})
            yield (await asyncio.to_thread(route.post_form, "http://example.com/", "a=b"))[0]

    async def gathered():
        return [each async for each in statuses()]

    assert asyncio.run(gathered()) == [200, 407]


def test_no_proxy_names_what_is_reached_directly():
    exceptions = ".corp.example, 10.0.0.0/8 git.example:8443,[fd00::1]"
    route = Route.of({"https_proxy": "proxy.example:3128", "NO_PROXY": exceptions})
    direct = ("corp.example", "a.CORP.example", "10.1.2.3", "fd00::1", "localhost", "127.0.0.1")
    assert not any(route.proxy_for(host, 443) for host in direct)
    assert all(route.proxy_for(host, 443) for host in ("notcorp.example", "git.example"))
    assert not route.proxy_for("git.example", 8443)
