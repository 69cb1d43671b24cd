"""An engine's own faults, under a cap on memory and time. They cost it the task, and cost nothing else."""

from tests.faults.scene import CAPS
from tests.support import by_name


def _suffer(scene, faults):
    """`faults` maps the stand-in's words to the statuses that they may give and a part of the message."""
    place = scene.place
    place.stand_in("toy")
    words = list(faults)
    place.echo_tasks(*words, "zz_after")
    scene.end(scene.start(f"run --tag mine --engines toy --jobs {scene.chance.randint(1, 2)} --run-id r", CAPS))
    rows = by_name(place.rows("r"))
    for word, (statuses, cause) in (faults | {"zz_after": ("pass", "")}).items():
        (row,) = rows[word]
        assert row["status"] in statuses.split(), row
        assert not row["failure"] or (row["failure"]["origin"] == "engine" and cause in row["failure"]["seen"]), row
    assert (place.root / "runs/r/results.jsonl").stat().st_size < 5000 * len(rows)


def many_events(scene):
    _suffer(scene, {f"burst_{scene.chance.randint(11_000, 15_000)}": ("pass", "")})


def endless_events(scene):
    kind = scene.chance.choice(["small", "large", "named", "unasked"])
    _suffer(scene, {f"flood_{kind}": ("fail timeout", "")})


def flooded_stderr(scene):
    _suffer(scene, {f"noisy_{scene.chance.randint(20, 100)}": ("pass", "")})


def broken_json(scene):
    _suffer(scene, {f"broken_{scene.chance.randrange(8)}": ("fail", "not CDP's JSON")})


def deep_json(scene):
    _suffer(scene, {f"deep_{scene.chance.randint(*scene.chance.choice([(100, 900), (950, 1000)]))}": ("fail", "")})


def huge_answer(scene):
    megabytes, cause = scene.chance.choice([(100, "exceeds limit"), (100, "exceeds limit"), (60, "xxx")])
    _suffer(scene, {f"huge_{megabytes}": ("fail", cause)})


def never_ready(scene):
    scene.place.stand_in("toy", f"--unready {scene.chance.choice(['deaf', 'silent', 'endless'])}")
    scene.place.echo_tasks("fine")
    sooner = "from harness.engines import launch\nlaunch.READY_SECONDS = 2"
    text = scene.end(scene.start("run --tag mine --engines toy --run-id r", CAPS, first=sooner), 2).text
    assert "toy did not answer on its port" in text and not (scene.place.root / "runs/r").exists(), text
