"""A picture of the top of a report, for the README.

python -m benchmarks.picture REPORT.html [-o FILE] [--first SECTION] [--last SECTION] [--width N] [--height N] [--dark]

A section is named by its anchor in the report: engines, drivers, fix, tasks and so on.
"""

import argparse
import asyncio
import io
import json
from pathlib import Path

from PIL import Image

from benchmarks.viewer import viewing
from harness.workspace import Workspace

_MARGIN = 16


async def take(options: argparse.Namespace) -> bytes:
    async with viewing(Workspace(Path.cwd())) as viewer:
        await viewer.open(options.report, width=options.width, scheme="dark" if options.dark else "light")

        async def edge(section: str, side: str) -> float:
            return float(
                await viewer.evaluate(f"document.getElementById({json.dumps(section)}).getBoundingClientRect().{side}")
            )

        top = await edge(options.first, "top") - _MARGIN if options.first else 0
        return await viewer.picture(top, min(await edge(options.last, "bottom") + _MARGIN, top + options.height))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("docs/images/report.png"))
    parser.add_argument("--first")
    parser.add_argument("--last", default="drivers")
    parser.add_argument("--width", type=int, default=1200)
    parser.add_argument("--height", type=int, default=1800)
    parser.add_argument("--dark", action="store_true")
    options = parser.parse_args()
    if not options.report.is_file():
        parser.error(f"{options.report}: no such file")
    options.output.parent.mkdir(parents=True, exist_ok=True)
    picture = Image.open(io.BytesIO(asyncio.run(take(options))))
    picture.convert("RGB").quantize(dither=Image.Dither.NONE).save(options.output, optimize=True)
    print(options.output)


if __name__ == "__main__":
    main()
