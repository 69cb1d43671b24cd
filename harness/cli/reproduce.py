from typer import Context

from harness.cli.options import RunName


def reproduce(context: Context, run: RunName) -> None:
    """Print the commands that measure a run again."""
    from harness.build.reproducing import commands
    from harness.reporting.text import printable
    from harness.store.runs import find_run, read_manifest

    manifest = read_manifest(find_run(context.obj, run))
    print(printable(f"# headless-bench {manifest.harness_version}, corpus {manifest.corpus_version}"))
    print(*commands(manifest, run), sep="\n")
