"""Models, by the names that arms and configurators give them."""

from pydantic_ai.models import Model, infer_model


def model_of(name: str | None) -> Model:
    """`openai/…` is the Responses API, and `openai-chat/…` is for the many servers that have only Chat Completions."""
    return infer_model(str(name).replace("/", ":", 1))
