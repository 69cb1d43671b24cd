"""An engine's own faults, under a cap on memory and time. They cost it the task, and cost nothing else."""

import resource

from harness.engines import launch
from tests.support import by_name

RUN = "run --tag mine --engines toy --jobs 1 --run-id r"


def _cap():
    """The stand-in inherits these, which a real engine could not live with."""
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def _suffer(scene, faults):
    """`faults` maps the stand-in's words to the statuses that they may give and a part of the message."""
    scene.place.stand_in("toy")
    scene.place.echo_tasks(*faults, "zz_after")
    scene.end(scene.start(RUN, first=_cap))
    rows = by_name(scene.place.rows("r"))
    for word, (statuses, cause) in (faults | {"zz_after": ("pass", "")}).items():
        (row,) = rows[word]
        assert row["status"] in statuses.split(), row
        assert not row["failure"] or (row["failure"]["origin"] == "engine" and cause in row["failure"]["seen"]), row
    assert (scene.place.root / "runs/r/results.jsonl").stat().st_size < 5000 * len(rows)


def noise_before_an_answer(scene):
    events, megabytes = scene.chance.randint(10_001, 12_000), scene.chance.randint(20, 60)
    _suffer(scene, dict.fromkeys([f"burst_{events}", f"noisy_{megabytes}"], ("pass", "")))


def endless_events(scene):
    _suffer(scene, {f"flood_{scene.chance.choice(['large', 'named', 'unasked'])}": ("fail timeout", "")})


def broken_json(scene):
    _suffer(scene, {f"broken_{scene.chance.randrange(8)}": ("fail", "not CDP's JSON")})


def deep_json(scene):
    """Around the depth at which Python's own limit is met, in the parser or after it."""
    _suffer(scene, {f"deep_{scene.chance.randint(960, 1000)}": ("fail", "")})


def huge_answer(scene):
    megabytes, cause = scene.chance.choice([(100, "exceeds limit"), (100, "exceeds limit"), (60, "xxx")])
    _suffer(scene, {f"huge_{megabytes}": ("fail", cause)})


def never_ready(scene):
    def sooner():
        _cap()
        launch.READY_SECONDS = 2

    scene.place.stand_in("toy", f"--unready {scene.chance.choice(['deaf', 'silent', 'endless'])}")
    scene.place.echo_tasks("fine")
    text = scene.end(scene.start(RUN, first=sooner), 2).text
    assert "toy did not answer on its port" in text and not (scene.place.root / "runs/r").exists(), text
