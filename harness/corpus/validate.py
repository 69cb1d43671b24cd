"""Holding task files to their rules, and the built-in corpus to its manifest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.corpus.load import Corpus, corpus_manifest, read_corpus, task_files
from harness.errors import UsageError
from harness.workspace import Workspace


def validate(workspace: Workspace, paths: Sequence[Path], *, strict: bool) -> Corpus:
    """With no paths, the whole corpus."""
    for path in paths:
        if not task_files([path]):
            raise UsageError(
                f"{path}: {'holds no .toml task file' if path.exists() else 'no such file'}. Check the path."
            )
    files = list(dict.fromkeys(task_files(path.resolve() for path in paths))) if paths else None
    corpus = read_corpus(workspace, files, strict=strict)
    if not paths and not corpus.problems:
        corpus.problems += _count_problems(corpus)
    return corpus


def _count_problems(corpus: Corpus) -> Iterator[str]:
    manifest, tasks = corpus_manifest(), [task for task in corpus.tasks if task.source.built_in]
    counts = Counter(task.subset for task in tasks)
    compared = {
        f'subsets."{name}"': (manifest.subsets.get(name, 0), counts[name]) for name in {*counts, *manifest.subsets}
    }
    compared["capabilities"] = manifest.capabilities, len({task.capability for task in tasks} - {None})
    for field, (stated, found) in sorted(compared.items()):
        if stated != found:
            yield f"tasks/corpus.toml: {field}: says {stated}, but there are {found}. Correct it, and raise `version`."
