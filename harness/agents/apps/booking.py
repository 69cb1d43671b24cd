"""A booking site: hotels to compare, stays to change, and tables whose free times a script loads."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import ClassVar

from harness.agents.apps.app import App, Form, Refused, known, required


@dataclass(frozen=True)
class Hotel:
    name: str
    city: str
    price: int
    pool: bool


class Booking(App):
    name = "booking"
    title = "Stays and tables"
    menu: ClassVar = {"Hotels": "/", "Restaurants": "/restaurants", "My stays": "/stays"}

    def populate(self) -> None:
        self.cities = [self.word() for _ in range(3)]
        # In each city the cheapest hotel has no pool, and two others have one.
        hotels = [
            Hotel(f"Hotel {self.word()}", city, price, pool)
            for city in self.cities
            for price, pool in zip(
                sorted(self.random.sample(range(60, 240), 4)), (False, False, True, True), strict=True
            )
        ]
        self.hotels = {hotel.name: hotel for hotel in sorted(hotels, key=lambda hotel: hotel.name)}
        first = self.random.choice((0, 4, 8))
        stays = self.random.sample(sorted(self.hotels), 3)
        day, *days = (date(2031, 1, 1) + timedelta(n) for n in self.random.sample(range(0, 300, 10), 4))
        self.state["stays"] = {hotel: str(arrival) for hotel, arrival in zip(stays, days, strict=True)}
        times = [f"{hour}:{minute}" for hour in range(17, 22) for minute in ("00", "30")]
        self.tables = {f"Café {self.word()}": sorted(self.random.sample(times, 4)) for _ in range(3)}
        restaurant = self.random.choice(sorted(self.tables))
        self.facts |= {
            "city": hotels[first].city,
            "cheapest": hotels[first].name,
            "hotel": hotels[first + 1].name,
            "with_pool": hotels[first + 2].name,
            "date": str(day),
            "stay": stays[0],
            "arrival": str(days[0]),
            "week_later": str(days[0] + timedelta(7)),
            "first_stay": stays[days.index(min(days))],
            "restaurant": restaurant,
            "earliest": self.tables[restaurant][0],
            "time": self.tables[restaurant][2],
        }

    def post_book(self, form: Form) -> str:
        booking = {"hotel": known(form, "hotel", self.hotels), "date": _date(form)} | required(form, "name", "nights")
        self.add("booking", booking | {"breakfast": form.get("breakfast", "")})
        return self.done("Your room is booked.", "/stays")

    def post_cancel(self, form: Form) -> str:
        del self.state["stays"][known(form, "hotel", self.state["stays"])]
        return self.done("The stay is cancelled.", "/stays")

    def post_move(self, form: Form) -> str:
        self.state["stays"][known(form, "hotel", self.state["stays"])] = _date(form)
        return self.done("The stay is moved.", "/stays")

    def post_request(self, form: Form) -> str:
        self.add("request", required(form, "hotel", "text"))
        return self.done("Your request is sent.", "/stays")

    def post_table(self, form: Form) -> str:
        if form.get("time") not in self.tables[known(form, "restaurant", self.tables)]:
            raise Refused("Choose one of the free times.")
        self.add("table", required(form, "restaurant", "time", "guests", "name"))
        return self.done("Your table is reserved.", "/restaurants")


def _date(form: Form) -> str:
    try:
        return str(date.fromisoformat(form.get("date", "")))
    except ValueError:
        raise Refused("Write the date as YYYY-MM-DD.") from None
