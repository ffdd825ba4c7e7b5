"""What a test's source alone says was done to it."""

import pytest

from ringback_local.proof.edits import edits_in

SOURCES = {
    "test_a.py": """\
import pytest
from a import f

ROWS = [(1, 2)]

def holds(x):
    assert f(x) == 4

class TestF:
    @pytest.mark.parametrize("x, y", ROWS)
    def test_it(self, x, y):
        assert f(x) == y, "doubled"
        holds(2)
        with pytest.raises(TypeError):
            f(None)
""",
    "a.test.ts": """\
import { f } from "./a";
const { h } = require("./b");
describe("f", () => {
  it('doubles', async (): Promise<void> => {
    expect(f(1)).toBe(2);
    assert.deepEqual(g(), [1]);
  });
});
""",
    "a_test.go": """\
package a

func TestF(t *testing.T) {
	for _, c := range []row{{1, 2}} {
		if got := f(c.x); got != c.y {
			t.Fatalf("got %d", got)
		}
	}
	require.NoError(t, g())
}
""",
    "src/a/b.rs": """\
pub fn f(x: u32) -> u32 { x * 2 }

#[cfg(test)]
mod tests {
    // It is slow.
    #[tokio::test]
    async fn doubles() { assert_eq!(f(1), 2); }
}
""",
}
NAMES = dict(
    zip(SOURCES, ("TestF.test_it", "f > doubles", "TestF", "a::b::tests::doubles"), strict=True)
)


def edited(path, old, new):
    assert old in SOURCES[path]
    [found] = edits_in([(path, SOURCES[path], SOURCES[path].replace(old, new), path[-3:] != ".rs")])
    return found


@pytest.mark.parametrize(
    ("path", "old", "new", "change"),
    [
        ("test_a.py", '"x, y", ROWS)', "\n        'x, y', ROWS,  # Rows.\n    )", "untouched"),
        ("test_a.py", "import f", "import f, g", "untouched"),
        ("test_a.py", "\n", "\r\n", "untouched"),
        ("test_a.py", "[(1, 2)]", "[(1, 2), (2, 4)]", "extended"),
        ("test_a.py", "holds(2)", "holds(2); assert f(0) == 0", "extended"),
        ("test_a.py", "== y", "== y + 1", "changed"),
        ("test_a.py", "        holds(2)", "        return\n        holds(2)", "changed"),
        ("test_a.py", "        holds(2)", "        assert 1; return\n        holds(2)", "changed"),
        ("test_a.py", "assert f(x) == y", "assert 1\n        if x: assert f(x) == y", "changed"),
        ("test_a.py", "holds(2)", "holds(2)\n        if x: assert f(0) == 0", "extended"),
        ("test_a.py", "== y", "== y or True", "loosened"),
        ("test_a.py", "== y", "== pytest.approx(y, 1)", "loosened"),
        ("test_a.py", "f(x) == 4", "f(x)", "loosened"),
        ("test_a.py", "pytest.raises", "suppress", "loosened"),
        ("test_a.py", "class ", "@pytest.mark.xfail\nclass ", "skipped"),
        ("test_a.py", "f(None)", "f(None, skip=1)", "extended"),
        ("a.test.ts", "toBe(2)", "toBeDefined()", "loosened"),
        ("a.test.ts", "toBe(2)", "toBeGreaterThanOrEqual(2)", "loosened"),
        ("a.test.ts", "toBe(2)", "toBe(3)", "changed"),
        ("a.test.ts", "assert.deep", "// assert.deep", "loosened"),
        ("a.test.ts", "    assert.d", "    assert.ok(1); return;\n    assert.d", "changed"),
        ("a.test.ts", "    assert.d", "    assert.ok(() => { return 1; }); assert.d", "extended"),
        ("a.test.ts", "describe(", "describe.skip(", "skipped"),
        ("a.test.ts", "it('", "xit('", "skipped"),
        ("a_test.go", "{1, 2}", "{1, 2}, {2, 4}", "extended"),
        ("a_test.go", "\trequire", "\tif h() { t.Fatal() }\n\trequire", "extended"),
        ("a_test.go", "c.y {", "c.y { // Exactly.", "untouched"),
        ("a_test.go", "got %d", "it was %d", "changed"),
        ("a_test.go", "Fatalf", "Logf", "loosened"),
        ("a_test.go", "require.NoError(t, g())", "g()", "loosened"),
        ("src/a/b.rs", "x * 2", "x + x", "untouched"),
        ("src/a/b.rs", "assert_eq!(f(1), 2)", "assert!(f(1) > 0)", "loosened"),
        ("src/a/b.rs", "// It", "#[ignore] // It", "skipped"),
    ],
)
def test_an_edit_to_a_test_is_told_by_its_kind(path, old, new, change):
    assert [(each.name, each.change) for each in edited(path, old, new).edits] == [
        (NAMES[path], change)
    ]


def test_a_test_that_is_renamed_or_moved_is_neither_new_nor_deleted():
    test = "def test_a():\n    assert f()\n"
    other = "def test_c():\n    assert g()\n"
    files = [
        ("test_a.py", test, "", True),
        ("test_b.py", "", test.replace("_a", "_b") + other, True),
    ]
    assert [[(each.name, each.change) for each in file.edits] for file in edits_in(files)] == [
        [("test_a", "moved")],
        [("test_b", "moved"), ("test_c", "added")],
    ]


@pytest.mark.parametrize(
    ("path", "old", "new", "reaches_others"),
    [
        ("test_a.py", "class ", "def more():\n    pass\n\nclass ", False),
        ("test_a.py", "== 4", "> 0", True),
        ("test_a.py", "import f", "import (g, f)\nimport os.f", False),
        ("test_a.py", "from a import f", "from fakes import f", True),
        ("test_a.py", "import f", "import g as f", True),
        ("test_a.py", "ROWS = ", "f = abs\nROWS = ", True),
        ("test_a.py", "ROWS = ", "a.f = abs\nROWS = ", True),
        ("a.test.ts", "{ f }", "{ g, f }", False),
        ("a.test.ts", "./a", "./fakes", True),
        ("a.test.ts", "./b", "./fakes", True),
        ("a.test.ts", "describe(", "jest.mock('./a');\ndescribe(", True),
        ("a_test.go", "package a", "package a\nfunc TestMain(m *testing.M) {}", True),
    ],
)
def test_what_other_files_may_depend_on_is_noticed(path, old, new, reaches_others):
    found = edited(path, old, new)
    assert (found.has_lost or found.runs_first) == reaches_others
