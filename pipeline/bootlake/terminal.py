"""Keep log text from acting on a terminal."""

import re

# Control characters, and the marks that reverse the direction of text.
UNSAFE = [*range(32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
ESCAPES = {chr(code): chr(code).encode("unicode_escape").decode() for code in UNSAFE}
_UNSAFE = re.compile(f"[{''.join(map(re.escape, ESCAPES))}]")


def visible(text: str, keep: str = "") -> str:
    """Spell out every such character that is not in `keep`."""
    return _UNSAFE.sub(lambda found: found[0] if found[0] in keep else ESCAPES[found[0]], text)
