import json

from typer import Context

from harness.cli.options import AsJson, Globs, Subsets, Tags, selection_of
lazy from harness.corpus.load import load_corpus
lazy from harness.corpus.select import select


def list_tasks(
    context: Context, subset: Subsets = None, tag: Tags = None, task: Globs = None, as_json: AsJson = False
) -> None:
    """List the selected tasks."""
    tasks = select(load_corpus(context.obj), selection_of(subset, tag, task))
    if not as_json:
        print("\n".join(each.id for each in tasks))
        return
    entries = [
        {
            "task_id": each.id,
            "layer": each.layer,
            "subset_id": each.subset,
            "driver": each.driver,
            "tags": each.source.definition.tags,
            "covers": each.source.definition.covers,
        }
        for each in tasks
    ]
    print(json.dumps(entries, indent=2))
