"""JSON on standard output, whatever its encoding."""

import json
import sys


def print_json(data: object) -> None:
    """A stream that is not UTF-8 gets JSON's own escapes: Python's are not valid there."""
    is_unicode = (sys.stdout.encoding or "").lower().replace("-", "") == "utf8"
    print(json.dumps(data, ensure_ascii=not is_unicode, indent=2))
