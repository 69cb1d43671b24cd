import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.corpus.values import COUNT, fill, seeded_values

GOOD = """[[task]]
name = "mine"
about = "Café."
page = '''
<h1>{word1}</h1>
'''
steps = [{ op = "goto", url = "{site}/" }, { op = "text", selector = "h1", equals = "{word1}" }]
"""


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('about = "Café."', "", "task mine: about: is required"),
        ('op = "text"', 'op = "txet"', "task mine: steps[2].op: unknown scenario operation 'txet'"),
        ("selector =", "Selector =", "task mine: steps[2].Selector: unknown field 'Selector'. Did you mean selector"),
        (', equals = "{word1}"', "", "task mine: steps: nothing is checked"),
        ('"{word1}" }', '"{word9}" }', "task mine: steps: there is no value {word9}"),
        ("page =", 'fixture = "../runs"\npage =', "task mine: fixture: no folder '../runs'"),
        ("page =", 'packages = ["reakt"]\npage =', "task mine: packages: unknown package 'reakt'"),
        ("equals =", 'pick = "a[", equals =', "'a[' is not valid JMESPath"),
        ("[[task]]", GOOD + "[[task]]", "task mine: name: own.mine is already defined"),
        ("[[task]]", "x = " + "[" * 5000, "not valid TOML"),
    ],
)
def test_an_error_names_file_task_and_field(place, old, new, words):
    path = place.write("tasks/own.toml", GOOD.replace(old, new))
    text = place.hbench(f"validate '{path}'", 1)
    assert text.startswith("tasks/own.toml: ") and words in text


@pytest.mark.parametrize(
    "saved", [GOOD.replace("\n", "\r\n"), "\ufeff" + GOOD, "\n\n" + GOOD.replace("\n\n", "  \n").strip()]
)
def test_a_file_as_editors_save_it_gives_the_same_task(place, saved):
    from harness.corpus.load import read_corpus
    from harness.workspace import Workspace

    def digests(text):
        return [
            task.source.digest
            for task in read_corpus(Workspace(place.root), [place.write("tasks/own.toml", text)]).tasks
        ]

    assert digests(saved) == digests(GOOD) != []


def test_another_encoding_is_named(place):
    path = place.write("tasks/own.toml", GOOD.encode("utf-16"))
    assert "Save it as UTF-8" in place.hbench(f"validate '{path}'", 1)


def test_own_tasks_join_the_corpus_for_every_driver(place):
    place.write("tasks/own.toml", GOOD)
    listed = json.loads(place.hbench("list --task 'own.*' --json"))
    assert len({entry["driver"] for entry in listed}) == 13
    assert listed[0].keys() == {"task_id", "layer", "subset_id", "driver", "tags", "covers"}


@given(st.text())
def test_no_two_seeded_values_of_a_kind_are_equal(seed):
    values = seeded_values(seed)
    assert len(set(values.values())) == len(values) == 4 * COUNT


@given(st.text().filter(lambda text: "{word1" not in text))
def test_filling_leaves_other_braces_alone(text):
    assert fill(text + " {word1}", {"word1": "{word1}x"}) == text + " {word1}x"
