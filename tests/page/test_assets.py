"""The page's own files: kept by a browser for as long as they last, and compressed."""

import gzip
import re


def test_scripts_are_kept_for_good_only_under_their_own_version(browser):
    def get(path, **headers):
        return browser.client.get(path, headers=browser.headers | headers)

    index = get("/")
    script = "/" + re.search(r'src="(page/\w+/main.js)"', index.text)[1]
    assert index.headers["cache-control"] == "no-cache"
    assert get("/", **{"if-none-match": index.headers["etag"]}).status_code == 304
    assert "immutable" in get(script).headers["cache-control"]
    assert get("/page/0123456789abcdef/main.js").headers["cache-control"] == "no-cache"
    assert get("/page/static/../entry.py").status_code == 404
    assert gzip.decompress(get(script, **{"accept-encoding": "gzip"}).data) == get(script).data


def test_a_long_answer_is_compressed_and_never_kept(world, browser):
    browser.say("plums " * 500)
    reply = browser.request("pulse", **{"accept-encoding": "gzip, br"})
    assert b"plums plums" in gzip.decompress(reply.data)
    assert reply.headers["cache-control"] == "no-store"
