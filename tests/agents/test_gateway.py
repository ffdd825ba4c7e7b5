"""The gateway that holds a model's key, in front of the scripted model."""

import asyncio
import socket

import requests

from ringback_local.agents.gateway import Gateway
from ringback_local.demo.fakes.scripted_model import API_KEY
from ringback_local.machine.route import Route

BODY = {"model": "any", "messages": [{"role": "user", "content": "Hello"}]}


def statuses(url, attempts):
    async def attempt_all():
        await (gateway := Gateway(url, API_KEY, Route())).open()
        with requests.Session() as session:
            replies = [
                await asyncio.to_thread(
                    session.post, gateway.url + path, json=BODY, headers={header: value}
                )
                for path, header, value in attempts(gateway.token)
            ]
        assert not any(API_KEY in f"{each.headers}{each.text}" for each in replies)
        return [each.status_code for each in replies]

    return asyncio.run(attempt_all())


def test_it_adds_the_key_for_each_request_that_bears_the_token(model):
    def attempts(token):
        yield "/v1/messages?beta=true", "x-api-key", token
        yield "/v1/responses", "Authorization", f"Bearer {token}"

    assert (statuses(model.url, attempts), len(model.voice_requests)) == ([200, 200], 2)


def test_it_passes_on_nothing_without_the_token_or_for_another_path(model):
    def attempts(token):
        yield "/v1/messages", "x-api-key", token[:-1]
        yield "/v1/messages", "x-echo", token
        for path in ("/v1/organizations/api_keys", "/v1/messages/batches", "/v1/models/%2e%2e"):
            yield path, "x-api-key", token

    assert (statuses(model.url, attempts), model.voice_requests) == ([401, 401, 404, 404, 404], [])


def test_only_the_token_has_it_try_the_model_which_may_be_out_of_reach():
    def attempts(token):
        return [("/v1/messages", "x-api-key", each) for each in (token, "another")]

    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        assert statuses(url, attempts) == [502, 401]
