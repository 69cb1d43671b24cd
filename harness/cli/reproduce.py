from typer import Context

from harness.cli.options import RunName
lazy from harness.build.reproducing import commands
lazy from harness.reporting.text import printable
lazy from harness.store.runs import find_run, read_manifest


def reproduce(context: Context, run: RunName) -> None:
    """Print the commands that measure a run again."""
    manifest = read_manifest(find_run(context.obj, run))
    print(printable(f"# headless-bench {manifest.harness_version}, corpus {manifest.corpus_version}"))
    print(*commands(manifest, run), sep="\n")
