"""JMESPath, with functions that look inside what engines return."""

import base64
import functools
import io
import json
import unicodedata
from typing import Any

import jmespath
from jmespath.functions import Functions, signature
lazy from PIL import Image
lazy from pypdf import PdfReader

_TEXT: Any = {"types": ["string"]}
_NUMBER: Any = {"types": ["number"]}


def _image(data: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(data)))


def _pdf(data: str) -> PdfReader:
    return PdfReader(io.BytesIO(base64.b64decode(data)))


class _Functions(Functions):
    @signature(_TEXT)
    def _func_from_base64(self, data: str) -> str:
        return base64.b64decode(data).decode(errors="replace")

    @signature(_TEXT)
    def _func_from_json(self, text: str) -> Any:
        return json.loads(text)

    @signature(_NUMBER)
    def _func_round(self, number: float) -> int:
        return round(number)

    @signature(_TEXT)
    def _func_image_format(self, data: str) -> str:
        return str(_image(data).format).lower()

    @signature(_TEXT)
    def _func_image_size(self, data: str) -> list[int]:
        return list(_image(data).size)

    @signature(_TEXT, _NUMBER, _NUMBER)
    def _func_pixel(self, data: str, x: int, y: int) -> str:
        return "#" + _image(data).crop((x, y, x + 1, y + 1)).convert("RGB").tobytes().hex()

    @signature(_TEXT)
    def _func_pdf_text(self, data: str) -> list[str]:
        # A font may print "fi" as one ligature.
        return ["".join(unicodedata.normalize("NFKC", page.extract_text()).split()) for page in _pdf(data).pages]

    @signature(_TEXT)
    def _func_pdf_size(self, data: str) -> list[int]:
        box = _pdf(data).pages[0].mediabox
        return [round(box.width), round(box.height)]


_OPTIONS = jmespath.Options(custom_functions=_Functions())
compiled = functools.lru_cache(maxsize=4096)(jmespath.compile)


def query(expression: str, value: Any) -> Any:
    return compiled(expression).search(value, _OPTIONS)
