"""/class and what is under it, for whoever has the key that the server's terminal printed."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from playground.labs import library
from playground.labs.format import Track
from playground.text.words import LANGUAGES, speaking, t
from playground.web import class_page, pages
from playground.web.overview import Attendee
from playground.web.room import Room
from playground.web.seats import JoinCode, Seat, Seats

KEY_COOKIE, LANGUAGE_COOKIE = "mqplay-teacher", "mqplay-teacher-lang"
Route = Callable[[web.Request], Awaitable[web.Response]]


def _back() -> web.Response:
    return web.Response(status=303, headers={"Location": "/class"})


class TeacherRoutes:
    def __init__(
        self, seats: Seats, room: Room, join_code: JoinCode | None, language: str | None, track: Track | None
    ) -> None:
        self.key = secrets.token_urlsafe(18)
        self.join_url = ""
        self._seats = seats
        self._room = room
        self._code = join_code.code if join_code else ""
        self._default_language = language
        self._track = track
        on_track = {lab.name: lab for lab in (track.labs if track else ())}
        self._labs = [*on_track.values(), *(lab for lab in library.library().labs if lab.name not in on_track)]

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/class", self._guarded(self._page)),
            web.get("/class/live", self._guarded(self._live)),
            web.get("/class/free/{seat}", self._guarded(self._confirm)),
            web.post("/class/free/{seat}", self._guarded(self._free)),
        ]

    def _language(self, request: web.Request) -> str:
        chosen = request.cookies.get(LANGUAGE_COOKIE, "")
        return chosen if chosen in LANGUAGES else self._default_language or pages.language_asked(request)

    def _guarded(self, route: Route) -> Route:
        async def guarded(request: web.Request) -> web.Response:
            shown = request.query.get("key") or request.cookies.get(KEY_COOKIE, "")
            if secrets.compare_digest(shown.encode("utf-8", "replace"), self.key.encode()):
                return await route(request)
            with speaking(self._language(request)):
                return pages.html(class_page.notice(t("web.class.teacher_only")), 403)

        return guarded

    async def _content(self, request: web.Request) -> str:
        connected = {seat: self._room.is_connected(seat) for seat in self._seats.taken}
        people = await asyncio.to_thread(lambda: [Attendee.at(*each) for each in connected.items()])
        with speaking(self._language(request)):
            return class_page.live(people, self._labs, self._seats.most, int(time.time()))

    async def _page(self, request: web.Request) -> web.Response:
        if request.query:  # the key moves to a cookie, and off the projector
            response = _back()
            response.set_cookie(KEY_COOKIE, self.key, path="/class", httponly=True, samesite="Lax")
            if request.query.get("lang") in LANGUAGES:
                response.set_cookie(LANGUAGE_COOKIE, request.query["lang"], path="/class", samesite="Lax")
            return response
        content = await self._content(request)
        with speaking(self._language(request)):
            title = self._track.title if self._track else t("web.class.title")
            return pages.html(class_page.whole(content, title, self.join_url, self._code))

    async def _live(self, request: web.Request) -> web.Response:
        return pages.html(await self._content(request))

    def _seat(self, request: web.Request) -> Seat | None:
        return next((seat for seat in self._seats.taken if seat.home.name == request.match_info["seat"]), None)

    async def _confirm(self, request: web.Request) -> web.Response:
        if (seat := self._seat(request)) is None:
            return _back()
        with speaking(self._language(request)):
            return pages.html(class_page.confirmation(seat.name))

    async def _free(self, request: web.Request) -> web.Response:
        try:
            if (seat := self._seat(request)) is not None:
                await self._room.stop(seat, seat.free)
        except OSError as error:
            with speaking(self._language(request)):
                return pages.html(class_page.notice(t("web.class.not_freed", reason=error.strerror)), 507)
        return _back()
