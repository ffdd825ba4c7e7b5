"""The PIN as a deployment keeps it."""


def test_only_one_first_pin_is_saved(deployment):
    vault = deployment.vault
    assert [vault.enrol(digits) for digits in ("111222", "333444")] == [True, False]
    assert vault.read()[1].digits == "111222"
