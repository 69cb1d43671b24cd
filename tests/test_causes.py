from hypothesis import given
from hypothesis import strategies as st

from harness.scoring.causes import rank_causes
from harness.scoring.results import results_of
from tests.reported import run_with


def ranked(*failures):
    causes = rank_causes(list(results_of(run_with(*failures))["toy"].values()))
    return [(f"{each.fault.subject} {each.fault.problem}", len(each.blocked), each.drivers) for each in causes]


def test_one_missing_method_is_one_cause_however_drivers_word_it():
    assert ranked(
        ("raw_cdp", ["send DOM.focus"], "unsupported", "Method not found"),
        ("puppeteer", ["focus a"], "error", "Protocol error (DOM.focus): Method not found"),
        ("rod", ["focus a"], "unsupported", "{-32601 Method not found }"),
        ("cdp_use", ["type a"], "unsupported", "RuntimeError: {'message': \"'DOM.focus' wasn't found\"}"),
        ("stagehand", [], "handshake", "-32601 'DOM.focus' wasn't found"),
        ("raw_cdp", ["send DOM.undo"], "unsupported", "Method not found"),
    ) == [
        ("DOM.focus is missing", 5, ["cdp_use", "puppeteer", "raw_cdp", "rod", "stagehand"]),
        ("DOM.undo is missing", 1, ["raw_cdp"]),
    ]


def test_a_refusal_that_a_driver_quotes_without_its_method_joins_that_method():
    assert ranked(
        ("raw_cdp", ["send Target.createTarget"], "error", "TargetAlreadyLoaded"),
        ("stagehand", [], "handshake", "-31998 TargetAlreadyLoaded"),
        ("pydoll", [], "handshake", "No tabs"),
    ) == [
        ("Target.createTarget is refused", 2, ["raw_cdp", "stagehand"]),
        ("pydoll cannot finish its handshake", 1, ["pydoll"]),
    ]


def test_the_same_words_for_two_methods_name_neither():
    causes = ranked(
        ("raw_cdp", ["send DOM.one"], "error", "NotImplemented"),
        ("raw_cdp", ["send IO.two"], "error", "NotImplemented"),
        ("rod", ["hover a"], "error", "{-32000 NotImplemented }"),
    )
    assert [count for _, count, _ in causes] == [1, 1, 1]


def test_a_wrong_result_is_laid_to_the_operation_that_never_works_and_not_to_the_read():
    assert ranked(
        ("rod", ["goto /", "text p"], "pass", ""),
        ("rod", ["goto /", "drag a", "text p"], "wrong_result", "1"),
        ("rod", ["goto /", "drag b", "text q"], "wrong_result", "2"),
        ("rod", ["goto /", "text r"], "wrong_result", "3"),
    ) == [("drag gives a wrong result", 2, ["rod"]), ("family.t3 gives a wrong result", 1, ["rod"])]


def test_causes_that_block_as_many_tasks_rank_by_their_drivers():
    lacking = [
        (driver, ["a"], "unsupported", f"'{name}' wasn't found")
        for driver, name in (("rod", "DOM.one"), ("rod", "DOM.one"), ("rod", "IO.two"), ("ferrum", "IO.two"))
    ]
    assert [title for title, _, _ in ranked(*lacking)] == ["IO.two is missing", "DOM.one is missing"]


failures = st.tuples(
    st.sampled_from(["raw_cdp", "rod"]),
    st.lists(st.sampled_from(["send DOM.one", "send", "goto /", "event DOM.two", "text p"]), max_size=3),
    st.sampled_from(["pass", "error", "unsupported", "timeout", "crash", "wrong_result", "handshake", "worker_lost"]),
    st.text(max_size=20) | st.just("Protocol error (DOM.one): some words") | st.just("TypeError: x is not a function"),
)


@given(st.lists(failures, min_size=1, max_size=8))
def test_each_failed_task_has_exactly_one_cause(given_failures):
    assert sum(count for _, count, _ in ranked(*given_failures)) == sum(each[2] != "pass" for each in given_failures)
