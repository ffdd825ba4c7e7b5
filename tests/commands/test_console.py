"""Tables at the terminal."""

import pytest

from ringback_local.machine.console import print_table


@pytest.mark.parametrize("count", [2, 1000])
def test_a_table_of_any_length_is_in_columns_and_shows_what_is_hidden(count, capsys):
    rows = [(1, "李子", "[red]a\x1b"), *[(22, "b", "c")] * count]
    print_table(("id", "project", "work"), iter(rows), empty="None.")
    assert [line.rstrip() for line in capsys.readouterr().out.splitlines()] == [
        "id  project  work",
        "1   李子     [red]a<U+001B>",
        *["22  b        c"] * count,
    ]
