import json
from typing import Annotated, Any, Literal

from typer import Argument, Context, Exit, Option, Typer

from harness.cli.options import AsJson, Globs, Subsets, Tags, selection_of
from harness.errors import UsageError
lazy from harness.build.publishing import publish
lazy from harness.remote.credentials import needed_variables, value_of
lazy from harness.remote.planning import in_words, recipe_of, resolved
lazy from harness.remote.preflight import Red
lazy from harness.remote.recipe import Recipe, load_recipe, recipe_files
lazy from harness.remote.runs import Remote
lazy from harness.reporting.terminal import non_passes, table
lazy from harness.reporting.text import printable

app = Typer(no_args_is_help=True, help="Measure an engine that exists only as a hosted endpoint.")

RecipeName = Annotated[str | None, Argument(metavar="RECIPE", help="A recipe's name, or a TOML file.")]
Endpoint = Annotated[str | None, Option(metavar="URL", help="A CDP endpoint, in place of a recipe.")]
Header = Annotated[list[str] | None, Option(metavar="TEXT", help="As in 'Authorization: Bearer ${TOKEN}'. Repeatable.")]
Name = Annotated[str | None, Option("--name", metavar="NAME", help="Names the engine. Default: the recipe's name.")]
Browser = Annotated[
    Literal["per_connection", "shared"] | None, Option(help="What a connection reaches. Default: find out.")
]
FixturesUrl = Annotated[str | None, Option(metavar="URL", help="Where the remote browser finds the fixtures.")]
FixturesPort = Annotated[int | None, Option(min=1, max=65535, metavar="N", help="The port here that it leads to.")]
Seed = Annotated[str | None, Option(metavar="TEXT", help="Decides every expected value. Default: default.")]
Attempts = Annotated[int | None, Option("--k", min=1, max=1000, metavar="N", help="Attempts a task. Default: 1.")]
Jobs = Annotated[int | None, Option(min=1, max=1024, metavar="N", help="Attempts at once, up to the recipe's limit.")]

# The parser's own error would print a stray word, which may be the end of an unquoted header.
_QUIETLY = {"allow_extra_args": True}
_SHOWN_NON_PASSES = 40


def _recipe(context: Context) -> Recipe:
    options = context.params
    if context.args:
        raise UsageError("There is an argument too many. Put a header or a URL in single quotes.")
    return recipe_of(context.obj, options["recipe"], options)


def _given(context: Context) -> dict[str, Any]:
    options = context.params
    chosen = [list(options[name] or []) for name in ("subset", "tag", "task")]
    given = {name: options[name] for name in ("seed", "k", "jobs") if options[name] is not None}
    return given | ({"selection": selection_of(*chosen)} if any(chosen) else {})


def _show(check: str, found: str) -> None:
    print(f"ok   {check}: {printable(found)}", flush=True)


@app.command("list")
def list_recipes(context: Context, as_json: AsJson = False) -> None:
    """The built-in recipes and those in recipes/, with the variables that each needs."""
    recipes = {name: load_recipe(context.obj, name) for name in sorted(recipe_files(context.obj))}
    needs = {name: needed_variables(recipe) for name, recipe in recipes.items()}
    if as_json:
        listed = [{"name": name, "about": recipes[name].settings.about, "variables": needs[name]} for name in recipes]
        return print(json.dumps(listed, indent=2))
    rows = [
        [name, ", ".join(each for each in needs[name] if not value_of(each)), recipe.settings.about]
        for name, recipe in recipes.items()
    ]
    print(table([["recipe", "variables not set", "about"], *([*map(printable, row)] for row in rows)]))


@app.command(context_settings=_QUIETLY)
def check(
    context: Context,
    recipe: RecipeName = None,
    endpoint: Endpoint = None,
    header: Header = None,
    name: Name = None,
    browser: Browser = None,
    fixtures_url: FixturesUrl = None,
    fixtures_port: FixturesPort = None,
) -> None:
    """Run the preflight: the endpoint, the fixtures' digest, WebSocket, redirects and cookies."""
    try:
        Remote(context.obj, _recipe(context)).check(_show)
    except Red as red:
        print(f"red  {red}")
        raise Exit(1) from None


@app.command(context_settings=_QUIETLY)
def render(
    context: Context,
    recipe: RecipeName = None,
    endpoint: Endpoint = None,
    header: Header = None,
    name: Name = None,
    browser: Browser = None,
    fixtures_url: FixturesUrl = None,
    fixtures_port: FixturesPort = None,
    subset: Subsets = None,
    tag: Tags = None,
    task: Globs = None,
    seed: Seed = None,
    k: Attempts = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Print the resolved plan. Nothing is installed, contacted or run."""
    plan = resolved(context.obj, _recipe(context), _given(context))
    print(json.dumps(plan, indent=2) if as_json else table([[*map(printable, row)] for row in in_words(plan)]))


@app.command(context_settings=_QUIETLY)
def run(
    context: Context,
    recipe: RecipeName = None,
    endpoint: Endpoint = None,
    header: Header = None,
    name: Name = None,
    browser: Browser = None,
    fixtures_url: FixturesUrl = None,
    fixtures_port: FixturesPort = None,
    subset: Subsets = None,
    tag: Tags = None,
    task: Globs = None,
    seed: Seed = None,
    k: Attempts = None,
    jobs: Jobs = None,
    run_id: Annotated[str | None, Option(metavar="ID", help="Names runs/ID/. Default: the time.")] = None,
    resume: Annotated[bool, Option("--resume", help="Measure what --run-id lacks, and its infra attempts.")] = False,
) -> None:
    """Run the preflight, then measure the comparable tasks. A selection here replaces the recipe's."""
    if resume and not run_id:
        raise UsageError("--resume needs the run. Add --run-id ID.")
    remote, given = Remote(context.obj, _recipe(context)), _given(context)
    directory, measured = (
        remote.resume(given, run_id, _show) if resume and run_id else remote.start(given, run_id, _show)
    )
    summary = publish(context.obj, directory, measured)
    print(*non_passes(measured, _SHOWN_NON_PASSES), "", summary, sep="\n")
    print(f"To compare it with a local run: hbench report LOCAL_RUN {directory.name}")
