"""Shortens text that is on its way to the model."""


def clipped(text: str, longest: int) -> str:
    """Cuts the middle out of a text over `longest` characters, and says how much is left out."""
    if len(text) <= longest:
        return text
    half = longest // 2
    return f"{text[:half]} [{len(text) - 2 * half} characters are left out] {text[-half:]}"
