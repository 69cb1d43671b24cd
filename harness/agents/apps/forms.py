"""A town's forms, each built in another of the ways that sites build them."""

from typing import ClassVar

from harness.agents.apps.app import App, Form, known, required


class Forms(App):
    name = "forms"
    title = "Town services"
    menu: ClassVar = {
        "Contact": "/",
        "Library card": "/library",
        "Parking permit": "/parking",
        "Street repair": "/repair",
        "Expenses": "/expenses",
        "Survey": "/survey",
        "Newsletter": "/newsletter",
        "Lost property": "/lost",
        "Change of address": "/moving",
    }
    topics = ("Noise", "Parks", "Taxes", "Waste")
    marks = ("poor", "fair", "good")
    fields: ClassVar = {
        "contact": ("name", "email", "topic", "message"),
        "library": ("name", "pin", "terms"),
        "parking": ("name", "plate", "period"),
        "repair": ("district", "street"),
        "expenses": ("purpose1", "amount1"),
        "survey": ("buses", "parks"),
        "newsletter": ("email",),
        "lost": ("item", "email"),
        "moving": ("name", "town"),
    }

    def populate(self) -> None:
        self.districts = {self.word(): [f"{self.word()} Lane" for _ in range(3)] for _ in range(3)}
        self.towns = sorted(self.word() for _ in range(12))
        district = self.random.choice(sorted(self.districts))
        self.facts |= {
            "topic": self.random.choice(self.topics),
            "buses": self.random.choice(self.marks),
            "parks": self.random.choice(self.marks),
            "pin": str(self.random.randint(1000, 9999)),
            "plate": f"{self.word()[:3].upper()}-{self.random.randint(100, 999)}",
            "district": district,
            "lane": self.random.choice(self.districts[district]),
            "taxi": str(self.random.randint(11, 49)),
            "hotel": str(self.random.randint(80, 190)),
            "item": f"Umbrella marked {self.word()}",
            "town": (town := self.random.choice(self.towns)),
            "town.start": town[:3],
        }

    def post_submit(self, form: Form) -> str:
        kind = known(form, "form", self.fields)
        required(form, *self.fields[kind])
        self.add(kind, {name: value for name, value in form.items() if name != "form"})
        return self.done("We have received your form.", "/")
