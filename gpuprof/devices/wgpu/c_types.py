"""Makes cffi quick to read the name of a C type, which saves each worker most of a second as it starts."""

from __future__ import annotations

import copy
import re
from typing import Any


def read_types_quickly(ffi: Any) -> None:
    """cffi parses every typedef of the header again before each new name. It needs only those in that name."""
    parser = ffi._parser

    def parse_type(text: str) -> Any:
        words = set(re.findall(r"\w+", text))
        brief = copy.copy(parser)
        brief._declarations = {key: value for key, value in parser._declarations.items() if key.split()[-1] in words}
        return brief.parse_type_and_quals(text)[0]

    parser.parse_type = parse_type
