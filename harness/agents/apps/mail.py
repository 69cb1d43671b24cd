"""A mailbox whose lists a script loads and filters."""

from dataclasses import dataclass
from typing import ClassVar

from harness.agents.apps.app import App, Form, known, required


@dataclass(frozen=True)
class Message:
    subject: str
    sender: str
    address: str
    body: str


class Mail(App):
    name = "mail"
    title = "Mail"
    menu: ClassVar = {
        "Inbox": "/",
        "Archived": "/?folder=Archive",
        "Compose": "/compose",
        "Contacts": "/contacts",
        "Settings": "/settings",
    }
    labels = ("Family", "Receipts", "Travel", "Work")

    def populate(self) -> None:
        self.contacts = {(name := self.word()): f"{name[:2]}@{self.word()}.example".lower() for _ in range(7)}
        *senders, friend = self.contacts
        code, amount = str(self.random.randint(100_000, 999_999)), str(self.random.randint(120, 980))
        bodies = {
            "Lunch": "Shall we meet at noon?",
            "Invoice": f"The total is {amount} euros, of which 20 are for delivery.",
            "Door code": f"The old code was {self.random.randint(1000, 9999)}. The new code is {code}.",
            "Tickets": "Your seats are in row 12.",
            "Newsletter": "Ten things to do with a ladder.",
            "Newsletter extra": "Ten more things to do with a ladder.",
        }
        messages = [
            Message(f"{topic} {self.word()}", sender, self.contacts[sender], body)
            for (topic, body), sender in zip(bodies.items(), senders, strict=True)
        ]
        self.messages = {message.subject: message for message in self.random.sample(messages, len(messages))}
        self.state["folder"] = dict.fromkeys(self.messages, "Inbox") | {messages[3].subject: "Archive"}
        for name, message in zip(("lunch", "invoice", "door", "tickets", "news", "extra"), messages, strict=True):
            self.facts |= {name: message.subject, f"{name}.sender": message.sender, f"{name}.address": message.address}
        self.facts |= {"code": code, "amount": amount, "friend": friend, "friend.address": self.contacts[friend]}
        self.facts["label"] = self.random.choice(self.labels)

    def post_send(self, form: Form) -> str:
        self.add("sent", required(form, "to", "subject", "body"))
        return self.done("Message sent.", "/")

    def post_forward(self, form: Form) -> str:
        self.add("forwarded", required(form, "subject", "to"))
        return self.done("Message forwarded.", "/")

    def post_move(self, form: Form) -> str:
        folder = required(form, "folder")["folder"]
        self.state["folder"][known(form, "subject", self.messages)] = folder
        return self.done(f"Moved to {folder}.", "/")

    def post_star(self, form: Form) -> str:
        self.state["starred"][known(form, "subject", self.messages)] = "yes"
        return self.done("Starred.", "/")

    def post_label(self, form: Form) -> str:
        self.state["label"][known(form, "subject", self.messages)] = form.get("label", "")
        return self.done("Label set.", "/")

    def post_settings(self, form: Form) -> str:
        self.state["settings"] = {name: form.get(name, "") for name in ("away", "reply")}
        return self.done("Settings saved.", "/settings")
