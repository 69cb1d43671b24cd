"""The runs that doit builds. Their ids are reserved."""

from typing import Any

OFFICIAL_SEED = "official20260709"

PRESETS: dict[str, tuple[str, dict[str, Any]]] = {
    "quick": ("the smoke tasks, once", {"selection": {"tags": ["purpose.smoke"]}}),
    "four_engine": ("the whole corpus, three times", {"k": 3, "seed": OFFICIAL_SEED, "score_mode": "independent"}),
}

RESOURCE_RUNS = ("resources_a", "resources")
RESOURCE_ROUND: dict[str, Any] = {
    "selection": {"subsets": ["l1.raw_cdp", "l2.web_platform"]},
    "seed": OFFICIAL_SEED,
    "provenance_level": "full",
}
REPORTED = {name: about for name, (about, _) in PRESETS.items()} | {"resources": "CPU and memory, in two rounds"}


def is_reserved(run_id: str) -> bool:
    return run_id.partition("-")[0] in (*PRESETS, *RESOURCE_RUNS, "parity") and (
        "-" not in run_id or len(run_id.partition("-")[2].partition(".")[0]) == 12
    )
