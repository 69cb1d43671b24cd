"""A shop: search, sorting and pages, a cart that scripts fill, checkout, orders and reviews."""

from dataclasses import dataclass
from typing import ClassVar

from harness.agents.apps.app import App, Form, Refused, known, required


@dataclass(frozen=True)
class Product:
    name: str
    category: str
    price: int
    rating: float


class Shop(App):
    name = "shop"
    title = "Shop"
    menu: ClassVar = {"Products": "/", "Cart": "/cart", "Orders": "/orders", "Offers": "/offers"}
    categories = ("Lamps", "Kettles", "Backpacks")
    colours = ("Black", "Green", "Red", "White")

    def populate(self) -> None:
        prices, ratings = self.random.sample(range(12, 140), 15), self.random.sample(range(25, 50), 15)
        self.products: dict[str, Product] = {}
        for category, price, rating in zip(self.categories * 5, prices, ratings, strict=True):
            name = f"{self.word()} {category[:-1]}"
            self.products[name] = Product(name, category, price, rating / 10)
        item, kept, other, ordered, *more = self.random.sample(sorted(self.products), 6)
        self.state["cart"] = {f"{kept}, Black": "1", f"{other}, White": "1"}
        self.orders = dict(zip(map(str, self.random.sample(range(1000, 9999), 3)), [ordered, *more], strict=True))
        self.state["orders"] = dict.fromkeys(sorted(self.orders), "Open")
        self.coupons = {self.word().upper(): percent for percent in self.random.sample((5, 10, 15, 20), 3)}
        category = self.random.choice(self.categories)
        self.facts |= {
            "item": item,
            "kept": kept,
            "other": other,
            "ordered": ordered,
            "order": next(iter(self.orders)),
            "category": category,
            "colour": self.random.choice(self.colours[1:]),
            "cheapest": self.listed("", category, "Price")[0].name,
            "best": self.listed("", category, "Rating")[0].name,
            "coupon": max(self.coupons, key=self.coupons.__getitem__),
        }

    def listed(self, search: str, category: str, order: str) -> list[Product]:
        found = [each for each in self.products.values() if search.strip().lower() in each.name.lower()]
        return sorted(
            (each for each in found if category in ("", each.category)),
            key=lambda each: ({"Price": each.price, "Rating": -each.rating}.get(order, 0), each.name),
        )

    def post_add(self, form: Form) -> str:
        line = f"{known(form, 'product', self.products)}, {required(form, 'colour')['colour']}"
        self.state["cart"][line] = str(int(self.state["cart"].get(line, 0)) + _quantity(form))
        return self.done("Added to your cart.", "/cart")

    def post_wish(self, form: Form) -> str:
        self.state["wishes"][known(form, "product", self.products)] = "yes"
        return self.done("Saved to your wish list.", "/")

    def post_update(self, form: Form) -> str:
        self.state["cart"][known(form, "line", self.state["cart"])] = str(_quantity(form))
        return self.done("Cart updated.", "/cart")

    def post_remove(self, form: Form) -> str:
        del self.state["cart"][known(form, "line", self.state["cart"])]
        return self.done("Removed from your cart.", "/cart")

    def post_checkout(self, form: Form) -> str:
        if not self.state["cart"]:
            raise Refused("Your cart is empty.")
        coupon = known(form, "coupon", self.coupons) if form.get("coupon") else ""
        self.add("purchase", required(form, "name", "street", "shipping") | {"coupon": coupon} | self.state["cart"])
        self.state["cart"] = {}
        return self.done("Thank you for your order.", "/")

    def post_cancel(self, form: Form) -> str:
        self.state["orders"][known(form, "order", self.orders)] = "Cancelled"
        return self.done("The order is cancelled.", "/orders")

    def post_review(self, form: Form) -> str:
        self.add("review", required(form, "product", "stars", "text"))
        return self.done("Thank you for your review.", "/")


def _quantity(form: Form) -> int:
    if form.get("quantity") not in [str(number) for number in range(1, 100)]:
        raise Refused("The quantity must be from 1 to 99.")
    return int(form["quantity"])
