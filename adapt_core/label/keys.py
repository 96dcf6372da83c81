"""One key for each class."""

import re
from collections.abc import Iterable
from string import ascii_lowercase, ascii_uppercase

DIGITS = "123456789"  # 0 is for the robot, or for none of these
KEYS = DIGITS + ascii_lowercase + ascii_uppercase


def keys_for(names: Iterable[str]) -> list[str]:
    """An initial if one is free, or else a digit, or else any letter. A further class changes no earlier key.

    Past the 61st class the key is empty.
    """
    keys: list[str] = []
    for name in names:
        initials = re.findall(r"\b[a-z]", name.lower())
        keys.append(next((key for key in (*initials, *KEYS) if key not in keys), ""))
    return keys
