import re
import shlex

from tests import drivers_page
from tests.support import ROOT, verdicts


def test_the_drivers_page_is_current():
    assert drivers_page.PAGE.read_text() == drivers_page.page(), "Run: python -m tests.drivers_page"


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_task_examples_are_valid(place):
    text = (ROOT / "docs/writing-tasks.md").read_text()
    place.write("fixtures/override/index.html", re.findall(r"```html\n(.*?)```", text, re.DOTALL)[0])
    for number, example in enumerate(re.findall(r"```toml\n(.*?)```", text, re.DOTALL)):
        place.write(f"tasks/example{number}.toml", example)
    assert "15 valid tasks" in place.hbench(f"validate --strict '{place.root}/tasks'")


def test_the_commands_that_reproduce_a_run_do(place):
    binary = place.stand_in("toy", "--echo --wrong bad")
    place.echo_tasks("fine", "bad")
    place.hbench("run --tag mine --task '*a*d' --engines toy --seed 'two words' --k 2 --run-id r")
    for line in place.hbench("reproduce r").splitlines()[1:]:
        place.hbench(line.removeprefix("hbench ").replace("PATH", shlex.quote(str(binary))))
    assert verdicts(place.rows("r-again")) == verdicts(place.rows("r")) != []
