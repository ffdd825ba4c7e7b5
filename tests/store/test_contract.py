"""What every store does alike."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ringback_runtime.store.files import FolderFiles, file_key
from ringback_runtime.store.interface import LARGEST_BODY, MOST_WRITES, Conflict, Write
from ringback_runtime.store.sqlite import SqliteStore


@pytest.fixture(params=["sqlite", pytest.param("dynamodb", marks=pytest.mark.slow)])
def store(request, tmp_path):
    if request.param == "sqlite":
        return SqliteStore(tmp_path / "ringback.db")
    return request.getfixturevalue("deployment").store


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow)])
def files(request, tmp_path):
    if request.param == "folder":
        return FolderFiles(tmp_path / "files")
    return request.getfixturevalue("deployment").files


def listed(store, listing, limit=9, descending=False):
    keys, cursor = [], None
    while True:
        page = store.page("note", listing, limit=limit, after=cursor, descending=descending)
        keys += page.keys
        if (cursor := page.cursor) is None:
            return keys


def put(key, expected=None, **listings):
    return Write("put", "note", key, expected, "{}", listings)


def test_a_commit_is_all_or_nothing(store):
    store.commit([put("a")])
    for stale in (put("a"), put("a", "old"), Write("check", "note", "a", None)):
        with pytest.raises(Conflict):
            store.commit([put("b"), stale])
    assert store.get("note", "b") is None


def test_a_version_is_not_reused_after_a_delete(store):
    store.commit([put("a")])
    first = store.get("note", "a").version
    store.commit([Write("delete", "note", "a", first)])
    store.commit([put("a")])
    with pytest.raises(Conflict):
        store.commit([put("a", first)])


@pytest.mark.parametrize("descending", [False, True])
def test_pages_cover_a_listing_once_even_with_ties(store, descending):
    store.commit([put(key, due=order) for key, order in zip("abcde", "11123", strict=True)])
    keys, cursor = [], None
    for _ in range(3):
        page = store.page("note", "due", limit=2, after=cursor, descending=descending)
        keys, cursor = keys + page.keys, page.cursor
    assert (keys, cursor) == (sorted("abcde", reverse=descending), None)


def test_a_kinds_keys_can_be_walked_without_a_listing(store):
    store.commit([put("b"), put(""), put("c", all="1"), put("a")])
    kind = put("a").kind
    assert store.keys(kind, limit=2, after=None) == ["", "a"]
    assert store.keys(kind, limit=2, after="") == ["a", "b"]
    assert store.keys(kind, limit=2, after="bb") == ["c"]
    assert store.keys("other", limit=2, after=None) == []


def test_an_item_leaves_a_listing_that_it_no_longer_names(store):
    store.commit([put("a", due="1")])
    store.commit([put("a", store.get("note", "a").version)])
    assert store.page("note", "due", limit=9, after=None, descending=False).keys == []


@pytest.mark.parametrize(
    "writes",
    [
        [put(str(number)) for number in range(101)],
        [put("0", due="1", late="1")],
        [put("0", all="1", ringing="1")],
        [Write("put", "note", "0", None, "x" * 400_000)],
    ],
)
def test_what_dynamodb_could_not_do_is_refused(store, writes):
    with pytest.raises(ValueError, match=r"limit|too large"):
        store.commit(writes)


def test_an_item_sorts_differently_in_each_of_its_listings(store):
    store.commit([put("a", all="1", due="2"), put("b", due="1", all="2"), put("c", all="3")])
    assert (listed(store, "all", 1), listed(store, "due", 1)) == (["a", "b", "c"], ["b", "a"])


def test_a_listing_holds_nothing_of_its_neighbours(store):
    names = ("du", "due", "due 1", "due:x", "dues")
    store.commit([put(name, **{name: "1"}) for name in names])
    store.commit([Write("put", "other", "x", None, "{}", {"due": "1"})])
    for descending in (False, True):
        assert [listed(store, name, 1, descending) for name in names] == [[name] for name in names]


@pytest.mark.parametrize(("descending", "rest"), [(False, "cd"), (True, "ba")])
def test_paging_goes_on_when_the_item_at_the_cursor_has_gone(store, descending, rest):
    store.commit([put(key, due=key) for key in "abcd"])
    first = store.page("note", "due", limit=2, after=None, descending=descending)
    last = first.keys[-1]
    store.commit([Write("delete", "note", last, store.get("note", last).version)])
    page = store.page("note", "due", limit=2, after=first.cursor, descending=descending)
    assert page.keys == list(rest)


@pytest.mark.parametrize("key", ["", "#", "a b/\N{PEAR}:'\""])
def test_any_text_is_a_key(store, key):
    store.commit([put(key, due="1")])
    assert (store.get("note", key).body, listed(store, "due")) == ("{}", [key])


def test_a_key_too_long_for_any_store_is_simply_absent(store):
    assert store.get("note", "x" * 5000) is None
    store.commit([put("a"), Write("check", "note", "x" * 5000, None)])


def test_the_largest_commit_comes_back_whole(store):
    bodies = ["é" * (LARGEST_BODY // 2)] * 12 + ["x" * 30_000] * (MOST_WRITES - 12)
    store.commit([Write("put", "note", str(n), None, body) for n, body in enumerate(bodies)])
    assert [store.get("note", str(n)).body for n in range(MOST_WRITES)] == bodies
    assert sorted(each.body for each in store.everything()) == sorted(bodies)


def test_everything_gives_each_item_as_it_was_written(store):
    store.commit([put("a", all="1", due="2 3"), put("b")])
    found = {each.key: (each.expected, dict(each.listings)) for each in store.everything()}
    versions = {key: store.get("note", key).version for key in "ab"}
    assert found == {"a": (versions["a"], {"all": "1", "due": "2 3"}), "b": (versions["b"], {})}


def test_of_several_writers_at_once_exactly_one_wins(store):
    def try_it(number):
        try:
            store.commit([Write("put", "note", "a", None, str(number))])
        except Conflict:
            return None
        return str(number)

    with ThreadPoolExecutor(8) as pool:
        assert list(filter(None, pool.map(try_it, range(8)))) == [store.get("note", "a").body]


def test_a_file_is_kept_until_deleted(files):
    files.put(key := file_key("बगीचे की सूची.png"), b"\x00\xff")
    assert (files.get(key), files.stored()) == (b"\x00\xff", [key])
    for _ in range(2):
        files.delete(key)
    assert (files.get(key), files.stored()) == (None, [])


def test_a_search_ranks_rare_terms_first_and_follows_each_commit(store):
    texts = {"a": "plum pear", "b": "plum fig", "c": "plum fig quince", "d": "plumb", "e": ""}
    texts |= {f"filler{number}": "yew" for number in range(9)}
    store.commit([Write("put", "note", key, None, "{}", {}, text) for key, text in texts.items()])
    store.commit([Write("put", "other", "z", None, "{}", {}, "plum")])
    assert store.search("note", ["plum", "fig", "quince"], limit=9) == ["c", "b", "a"]
    assert store.search("note", ["plum", "pear"], limit=1) == ["a"]
    assert store.search("note", [], limit=9) == store.search("note", ['" OR *'], limit=9) == []
    versions = {key: store.get("note", key).version for key in "ab"}
    store.commit([Write("delete", "note", "a", versions["a"]), put("b", versions["b"])])
    store.scrub()
    assert store.search("note", ["plum"], limit=9) == ["c"]
    assert {each.key: each.terms for each in store.everything()}["c"] == texts["c"]
