"""A participant's two pages, and the frame of every page. Everything that they load comes from this server."""

from html import escape

from aiohttp import web

from playground.text import words
from playground.text.words import t
from playground.web.seats import LONGEST_NAME

LANGUAGE_NAMES = {"en": "English", "zh": "简体中文"}


def language_asked(request: web.Request) -> str:
    return "zh" if request.headers.get("Accept-Language", "").lower().startswith("zh") else "en"


def html(text: str, status: int = 200) -> web.Response:
    return web.Response(text=text, status=status, content_type="text/html", headers={"Cache-Control": "no-store"})


def page(title: str, head: str, body: str) -> str:
    return f"""<!DOCTYPE html>
<html lang="{words.language()}">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<link rel="icon" href="data:,">
{head}
<link rel="stylesheet" href="/own/classroom.css">
</head>
<body>{body}</body>
</html>"""


def form(name: str, *, asks_code: bool = False, seated: bool = False, problem: str = "") -> str:
    """For joining, and for a visitor who has a seat, for changing it."""
    options = "".join(
        f'<option value="{code}"{" selected" * (code == words.language())}>{label}</option>'
        for code, label in LANGUAGE_NAMES.items()
    )
    code = f'<label>{t("web.code")}<input name="code" required autocomplete="off" placeholder="XXXX-XXXX"></label>'
    clear = f'<label class="tick"><input type="checkbox" name="clear">{t("web.clear")}</label>'
    body = f"""<form class="card" method="post" action="/seat">
<h1>mqplay</h1>
<p>{t("web.intro")}</p>
{f'<p class="problem" role="alert">{escape(problem)}</p>' * bool(problem)}
<label>{t("web.name")}<input name="name" value="{escape(name)}" maxlength="{LONGEST_NAME}" required autofocus></label>
{code * asks_code}
<label>{t("web.language")}<select name="lang">{options}</select></label>
{clear * seated}
<button>{t("web.go_on" if seated else "web.join")}</button>
</form>"""
    return page("mqplay", "", body)


def terminal(name: str, font_size: int) -> str:
    head = """<link rel="stylesheet" href="/static/css/xterm.css">
<script src="/static/js/textual.js"></script>
<script src="/own/classroom.js"></script>"""
    body = f"""<div class="card starting"><p>{t("web.starting")}</p></div>
<div class="card ended">
<p>{t("web.ended")}</p>
<a class="button" href="/">{t("web.go_on")}</a> <a href="/seat">{t("web.change")}</a>
</div>
<div id="terminal" class="textual-terminal" data-font-size="{font_size}"></div>
<footer><bdi>{escape(name)}</bdi><a href="/seat">{t("web.change")}</a></footer>"""
    return page(f"mqplay · {name}", head, body)
