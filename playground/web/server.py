"""The classroom's HTTP side: who gets in, the pages, and the socket between a page and its app."""

import ipaddress
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

import textual_serve
from aiohttp import WSMsgType, web

from playground.labs.format import Track
from playground.text import words
from playground.text.words import speaking, t
from playground.web import pages
from playground.web.room import Room
from playground.web.seats import JoinCode, Seat, Seats
from playground.web.teacher import TeacherRoutes
from playground.web.terminal import Terminal

COOKIE = "mqplay-seat"
TICKET = "mqplay-ticket"  # comes with the form, so that a second click on Join is known as the same person's
COOKIE_LIFE = 30 * 86_400
LARGEST_MESSAGE = 1 << 20
POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def _within(value: object, low: int, high: int, default: int) -> int:
    text = str(value)
    return min(max(int(text), low), high) if text.isdecimal() and len(text) < 9 else default


def _size(values: object) -> tuple[int, int]:
    get = getattr(values, "get", lambda _: None)
    return _within(get("width"), 20, 500, 80), _within(get("height"), 5, 200, 24)


def _is_local(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


class Classroom:
    def __init__(
        self,
        seats: Seats,
        room: Room,
        join_code: JoinCode | None,
        language: str | None = None,
        track: Track | None = None,
    ) -> None:
        self.seats = seats
        self.room = room
        self.join_code = join_code  # None: this machine only, and no code
        self.language = language  # None: as each browser asks
        self.teacher = TeacherRoutes(seats, room, join_code, language, track)

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=1 << 14)
        app.add_routes(
            [
                web.get("/", self._index),
                web.get("/seat", self._seat_form),
                web.post("/seat", self._submit_seat_form),
                web.get("/ws", self._socket),
                web.get("/download/{key}", self._download),
                *self.teacher.routes(),
                web.static("/static", Path(textual_serve.__file__).with_name("static")),
                web.static("/own", Path(__file__).with_name("static")),
            ]
        )
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Another site must not use a visitor's browser to get in, whether by its own name or by posting to ours."""
        origin = request.headers.get("Origin")
        if (origin and origin.partition("://")[2] != request.host) or not (self.join_code or _is_local(request.host)):
            raise web.HTTPForbidden
        response = await handler(request)
        if not response.prepared:
            response.headers.update({"Content-Security-Policy": POLICY, "X-Content-Type-Options": "nosniff"})
        return response

    def _seat_of(self, request: web.Request) -> Seat | None:
        return self.seats.find(request.cookies.get(COOKIE, ""))

    def _form(self, request: web.Request, status: int = 200, problem: str = "", **typed: str) -> web.Response:
        """`problem` is an entry of the catalogue."""
        seat = self._seat_of(request)
        asked = pages.language_asked(request)
        with speaking(typed.get("language") or (seat.language if seat else self.language or asked)):
            text = problem and t(problem, limit=self.room.disk)
            name, asks_code = typed.get("name", seat.name if seat else ""), bool(self.join_code and not seat)
            response = pages.html(pages.form(name, asks_code=asks_code, seated=bool(seat), problem=text), status)
        if seat is None and not request.cookies.get(TICKET):
            response.set_cookie(TICKET, secrets.token_urlsafe(24), httponly=True, samesite="Lax")
        return response

    async def _index(self, request: web.Request) -> web.Response:
        if (seat := self._seat_of(request)) is None:
            return self._form(request, 200, "web.freed" * self.seats.was_freed(request.cookies.get(COOKIE, "")))
        if await self.room.is_overfull(seat):
            return self._form(request, 507, "web.overfull")
        with speaking(seat.language):
            return pages.html(pages.terminal(seat.name, _within(request.query.get("fontsize"), 8, 48, 15)))

    async def _seat_form(self, request: web.Request) -> web.Response:
        return self._form(request)

    async def _submit_seat_form(self, request: web.Request) -> web.Response:
        try:
            fields = {name: value for name, value in (await request.post()).items() if isinstance(value, str)}
        except (ValueError, LookupError):
            raise web.HTTPBadRequest from None
        language = fields["lang"] if fields.get("lang") in words.LANGUAGES else self.language or "en"
        name, address, seat = fields.get("name", "").strip(), request.remote or "", self._seat_of(request)

        def refuse(status: int, problem: str) -> web.Response:
            return self._form(request, status, problem, name=name, language=language)

        if seat is None and self.join_code is not None:
            if self.join_code.is_barred(address):
                return refuse(429, "web.too_many_guesses")
            if not self.join_code.admits(fields.get("code", ""), address):
                return refuse(403, "web.wrong_code")
        if not name:
            return refuse(400, "web.no_name")
        response = web.Response(status=303, headers={"Location": "/"})
        try:
            if seat is not None:
                await self._change(seat, name, language, clear="clear" in fields)
            elif token := self.seats.take(request.cookies.get(TICKET) or secrets.token_urlsafe(24), name, language):
                response.set_cookie(COOKIE, token, max_age=COOKIE_LIFE, httponly=True, samesite="Lax")
                response.del_cookie(TICKET)
            else:
                return refuse(503, "web.full")
        except OSError:
            return refuse(507, "web.no_disk")
        return response

    async def _change(self, seat: Seat, name: str, language: str, *, clear: bool) -> None:
        def change() -> None:
            if not seat.is_taken:  # it was freed meanwhile
                return
            if clear:
                seat.clear()
            seat.describe(name, language)

        if clear or language != seat.language:
            await self.room.stop(seat, change)
        else:
            change()

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        seat = self._seat_of(request)
        if seat is None or await self.room.is_overfull(seat):
            raise web.HTTPForbidden
        page = web.WebSocketResponse(heartbeat=15, max_msg_size=LARGEST_MESSAGE)
        await page.prepare(request)
        if (terminal := await self.room.attach(seat, page, *_size(request.query))) is None:
            return page
        try:
            async for message in page:
                if message.type is WSMsgType.TEXT and terminal.page is page:
                    with suppress(ValueError, RecursionError):  # not from our page
                        await _forward(message.json(), terminal)
        finally:
            terminal.detach(page)
        return page

    async def _download(self, request: web.Request) -> web.StreamResponse:
        seat, key = self._seat_of(request), request.match_info["key"]
        if seat is None or seat not in self.room.terminals:
            raise web.HTTPForbidden
        downloads = self.room.terminals[seat].downloads
        try:
            name = (await downloads.get_download_metadata(key)).file_name
        except KeyError:
            raise web.HTTPNotFound from None
        response = web.StreamResponse(headers={"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"})
        await response.prepare(request)
        async for chunk in downloads.download(key):
            await response.write(chunk)
        return response


async def _forward(message: object, terminal: Terminal) -> None:
    match message:
        case ["stdin", str(keys)]:
            await terminal.send_bytes(keys.encode("utf-8", "replace"))
        case ["resize", size]:
            await terminal.set_terminal_size(*_size(size))
        case ["focus"]:
            await terminal.focus()
        case ["blur"]:
            await terminal.blur()
