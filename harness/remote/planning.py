"""From a recipe and a command's options to the tasks of a remote run. Nothing here connects or installs."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from yarl import URL

from harness.corpus.load import Corpus, load_corpus
from harness.corpus.select import select
from harness.corpus.task import Task
from harness.errors import UsageError
from harness.remote import credentials
from harness.remote.comparable import not_comparable
from harness.remote.gateway import DEFAULT_PORT, Exposure
from harness.remote.recipe import Recipe, Settings, load_recipe
from harness.store.manifest import Parameters
from harness.workspace import Workspace


def recipe_of(workspace: Workspace, given: str | None, options: Mapping[str, Any]) -> Recipe:
    """`options` are the command's, and go before the recipe's fields."""
    if (given is None) == (options["endpoint"] is None):
        raise UsageError("Give either a RECIPE or --endpoint URL. To see the recipes: hbench remote list")
    if given is None:
        recipe = Recipe(Settings(endpoint=options["endpoint"]), options["name"] or "remote", None)
    else:
        recipe = load_recipe(workspace, given, options["name"])
    settings = recipe.settings.model_copy(deep=True)
    plain = [name for name in ("name", "browser", "fixtures_url", "fixtures_port") if options[name]]
    shown = [word for name in plain for word in (f"--{name.replace('_', '-')}", str(options[name]))]
    for header in options["header"] or []:
        if not (found := re.fullmatch(r"([\w-]+): *(.+)", header.strip(), re.ASCII)):
            raise UsageError(
                "--header: is not a name, a colon and a value. Write it as 'Authorization: Bearer ${TOKEN}'."
            )
        settings.headers = {name: value for name, value in settings.headers.items() if name.lower() != found[1].lower()}
        settings.headers[found[1]] = found[2]
        shown += ["--header", credentials.shown_header(found[1], found[2])]
    fixtures = settings.fixtures
    settings.browser = options["browser"] or settings.browser
    fixtures.url, fixtures.port = options["fixtures_url"] or fixtures.url, options["fixtures_port"] or fixtures.port
    return dataclasses.replace(recipe, settings=settings, options=tuple(shown))


def command_of(recipe: Recipe) -> list[str]:
    """The command for this recipe, built anew because the one that was typed may hold a credential."""
    words = [recipe.given_as] if recipe.given_as else ["--endpoint", credentials.shown_endpoint(recipe)]
    return ["hbench", "remote", "run", *words, *recipe.options]


def _origin(recipe: Recipe, field: str, template: str | None) -> URL | None:
    if not template:
        return None
    where = recipe.where(f"fixtures.{field}")
    url = credentials.parse_url(credentials.expand(template, where), ("https", "http"), where)
    if url.user or url.password or url.path != "/" or url.query_string:
        raise UsageError(f"{where}: must be only a scheme, a host and a port. Remove the rest.")
    return URL(str(url.origin()))


def exposure_of(recipe: Recipe, endpoint: URL | None) -> Exposure:
    fixtures = recipe.settings.fixtures
    url, cross_url = _origin(recipe, "url", fixtures.url), _origin(recipe, "cross_url", fixtures.cross_url)
    if endpoint and not credentials.is_loopback(endpoint) and (not url or credentials.is_loopback(url)):
        raise UsageError(
            f"{recipe.where('fixtures.url')}: a browser on another machine needs the fixtures' public URL. "
            f"Lead a tunnel to port {fixtures.port or DEFAULT_PORT}, and give its address: --fixtures-url URL"
        )
    if cross_url and (not url or cross_url.host == url.host):
        raise UsageError(f"{recipe.where('fixtures.cross_url')}: needs fixtures.url, on another host. Correct it.")
    if not url:
        return Exposure(None, None, fixtures.port or 0)
    direct = url.scheme == "http" and credentials.is_loopback(url) and url.explicit_port
    return Exposure(url, cross_url, fixtures.port or direct or DEFAULT_PORT)


@dataclass(frozen=True)
class Outline:
    recipe: Recipe
    parameters: Parameters
    corpus: Corpus
    tasks: list[Task]
    """The comparable ones."""
    not_comparable: dict[str, str]


def outline(workspace: Workspace, recipe: Recipe, given: Mapping[str, Any], *, secure: bool) -> Outline:
    """`given` holds the parameters that the command names. A selection there replaces the recipe's."""
    settings = recipe.settings
    fixed = {"engines": [recipe.engine], "isolation": "process", "host_telemetry": "off"}
    parameters = Parameters.model_validate({"selection": settings.selection, **given, **fixed})
    parameters.jobs = min(parameters.jobs or settings.limits.concurrency, settings.limits.concurrency)
    corpus = load_corpus(workspace)
    selected = select(corpus, parameters.selection)
    removed = not_comparable(selected, cross_site=bool(settings.fixtures.cross_url), secure=secure)
    if not (tasks := [task for task in selected if task.id not in removed]):
        reasons = "".join(f"\n  {task}: {reason}" for task, reason in list(removed.items())[:5])
        raise UsageError(f"No selected task can be judged on a remote engine{reasons}\nSelect others.")
    return Outline(recipe, parameters, corpus, tasks, removed)


def resolved(workspace: Workspace, recipe: Recipe, given: Mapping[str, Any]) -> dict[str, Any]:
    """The plan as `render` prints it. It needs no variable to be set."""
    settings, fixtures = recipe.settings, recipe.settings.fixtures

    def are_set(*templates: str | None) -> bool:
        return all(map(credentials.value_of, credentials.variables(*templates)))

    endpoint = credentials.resolve(recipe).url if are_set(settings.endpoint, *settings.headers.values()) else None
    exposure = exposure_of(recipe, endpoint) if are_set(fixtures.url, fixtures.cross_url) else None
    planned = outline(workspace, recipe, given, secure=not exposure or exposure.secure)
    parameters = planned.parameters
    return {
        "engine": recipe.engine,
        "endpoint": credentials.shown_endpoint(recipe),
        "headers": [credentials.shown_header(*header) for header in settings.headers.items()],
        "variables": {
            name: "set" if are_set(f"${{{name}}}") else "not set" for name in credentials.needed_variables(recipe)
        },
        "browser": settings.browser or "the preflight finds out",
        "fixtures_url": str(exposure.url or "loopback") if exposure else fixtures.url,
        "fixtures_port": (exposure.port or "any") if exposure else fixtures.port or DEFAULT_PORT,
        "limits": settings.limits.model_dump(exclude_none=True) | {"concurrency": parameters.jobs},
        "selection": " ".join(parameters.selection.arguments()) or "the whole corpus",
        "seed": parameters.seed,
        "k": parameters.k,
        "attempts": len(planned.tasks) * parameters.k,
        "subsets": dict(sorted(Counter(task.subset for task in planned.tasks).items())),
        "tasks": [task.id for task in planned.tasks],
        "not_comparable": planned.not_comparable,
    }


def in_words(plan: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Tasks are counted here, and listed in the JSON."""
    counted = {"tasks": len(plan["tasks"]), "not_comparable": Counter(plan["not_comparable"].values())}
    for name, value in {**plan, **counted}.items():
        lines = [f"{key}: {each}" for key, each in value.items()] if isinstance(value, dict) else value
        for number, line in enumerate(lines if isinstance(lines, list) else [lines]):
            yield "" if number else name.replace("_", " "), str(line)
