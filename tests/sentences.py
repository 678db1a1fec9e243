"""A whole area of the locales, as any TOML reader sees it."""

import tomllib

from playground.text.words import LANGUAGES, LOCALES


def catalogue(area):
    def entries(prefix, table):
        if "en" in table:
            yield prefix, {code: table[code] for code in LANGUAGES}
        for name, value in table.items():
            if isinstance(value, dict):
                yield from entries(f"{prefix}.{name}", value)

    paths = (LOCALES / f"{area}.toml", *LOCALES.glob(f"{area}.*.toml"))
    return dict(entry for path in paths for entry in entries(area, tomllib.loads(path.read_text("utf-8"))))
