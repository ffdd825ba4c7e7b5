"""A task's written conversation."""

from ringback_local.worker.journal import Journal


def test_half_an_entry_costs_only_itself(make_world):
    world = make_world()
    world.running_task()
    journal = Journal(world.installation, world.task())
    journal.add("prompt", "Count the plums.")
    journal.add("agent", "Cut short by a full disk.")
    [file] = world.installation.folder_of(world.task()).iterdir()
    file.write_bytes(file.read_bytes()[:-10])
    journal.add("agent", "There are nine.")
    assert [each.text for each in journal.entries()] == ["Count the plums.", "There are nine."]
