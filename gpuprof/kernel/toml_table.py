"""TOML tables that check each value's type, and know each key's line."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gpuprof.errors import Error, Location, did_you_mean
from gpuprof.files import Files, resolve
from gpuprof.wgsl.source import File

KeyPath = tuple[str | int, ...]

_STRING = r'"""(?:\\.|[^\\])*?"{3,5}|' + r"'''.*?'{3,5}|" + r'"(?:\\.|[^"\\\n])*"|' + r"'[^'\n]*'"
_TOKEN = re.compile(rf"#[^\n]*|{_STRING}|[\w+:-]+|[^ \t]", re.DOTALL)
_FILE_NAME = re.compile(r'"([^"]*\\[^"]*\.(?:wgsl|wesl|np[yz]|bin|onnx|py))(?::\w+)?"')
_TYPE_NAMES = {str: "text", bool: "true or false", int: "a number", float: "a number", list: "a list", dict: "a table"}


class Table:
    def __init__(self, values: dict[str, Any], path: KeyPath, file: File, offsets: dict[KeyPath, int]) -> None:
        self.values = values
        self.path = path
        self._file = file
        self._offsets = offsets

    @staticmethod
    def parse(name: str, text: str, folder: Path = Path(), files: Files | None = None) -> Table:
        """Paths in the text are relative to `folder`."""
        # Pasted from a web page, and never meant.
        text = re.sub(rf"{_STRING}|\u00a0", lambda m: " " if m[0] == "\u00a0" else m[0], text, flags=re.DOTALL)
        text = _TOKEN.sub(lambda token: _mend_path(token[0], folder, files or Files()), text)
        file = File(name, text)
        try:
            return Table(tomllib.loads(text), (), file, _key_offsets(text))
        except (RecursionError, ValueError) as error:
            message, _, where = str(error).partition(" (at ")
            numbers = [int(number) for number in re.findall(r"\d+", where)]
            offset = file.line_starts[numbers[0] - 1] + numbers[1] - 1 if numbers else len(text.rstrip())
            at = file.locate(offset)
            if isinstance(error, RecursionError):
                message = "it is nested too deeply"
            elif "\\" in at.text:
                message += "; write a path with / or in 'single quotes'"
            elif re.search("[\u201c\u201d\u2018\u2019]", at.text):
                message += "; use straight quotes"
            raise Error(f"this is not valid TOML: {message[:1].lower()}{message[1:]}", at) from None

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def __iter__(self) -> Iterator[str]:
        return iter(self.values)

    def at(self, *keys: str | int) -> Location:
        path = (*self.path, *keys)
        while path and path not in self._offsets:
            path = path[:-1]
        return self._file.locate(self._offsets.get(path, 0), len(str(path[-1])) if path else 1)

    def error(self, key: str, message: str) -> Error:
        return Error(message, self.at(key))

    def only(self, keys: Sequence[str]) -> Table:
        for key in self.values:
            if key not in keys:
                raise self.error(key, f'unknown key "{key}"{did_you_mean(key, keys)}')
        return self

    def get(self, key: str, *types: type, default: Any = None) -> Any:
        value = self.values.get(key, default)
        if key in self.values and type(value) not in types:
            wanted = " or ".join(dict.fromkeys(_TYPE_NAMES[type_] for type_ in types))
            raise self.error(key, f'"{key}" must be {wanted}')
        return value

    def items(self, key: str, *types: type) -> list[Any]:
        """A list, for which one value may stand alone."""
        value = self.get(key, list, *types, default=[])
        values = value if isinstance(value, list) else [value]
        if any(type(item) not in types for item in values):
            wanted = " or ".join(dict.fromkeys(_TYPE_NAMES[type_] for type_ in types))
            raise self.error(key, f'each item of "{key}" must be {wanted}')
        return values

    def choice(self, key: str, choices: Sequence[str], default: str | None = None) -> Any:
        value = self.get(key, str, default=default)
        if key in self.values and value not in choices:
            raise self.error(key, f'unknown {key} "{value}"{did_you_mean(value, choices)}')
        return value

    def table(self, key: str) -> Table:
        return Table(self.get(key, dict, default={}), (*self.path, key), self._file, self._offsets)

    def tables(self, key: str) -> list[Table]:
        items = enumerate(self.items(key, dict))
        return [Table(item, (*self.path, key, index), self._file, self._offsets) for index, item in items]


def _mend_path(token: str, folder: Path, files: Files) -> str:
    """A file's name with backslashes means what TOML says, unless it makes sense only as a Windows path."""
    if not (written := _FILE_NAME.fullmatch(token)):
        return token
    windows = token.replace("\\", "/")
    try:
        escaped = tomllib.loads(f'name = "{written[1]}"')["name"]
    except tomllib.TOMLDecodeError:
        return windows
    only_windows = files.exists(resolve(folder, written[1])) and not files.exists(resolve(folder, escaped))
    return windows if only_windows else token


def _key_offsets(text: str) -> dict[KeyPath, int]:
    """Where each key of a valid document first appears; tomllib does not say."""
    offsets: dict[KeyPath, int] = {}
    counts: dict[KeyPath, int] = {}
    section: KeyPath = ()
    # The path of each open inline table or array; an array's ends in its current index.
    opened: list[KeyPath] = []
    path: KeyPath = ()
    in_key = True
    brackets = 0
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token == "\n" and not opened:
            section = path if brackets else section
            path = section
            in_key = True
            brackets = 0
        elif token[0] in "#.\n":
            continue
        elif in_key and not opened and token in "[]":
            if token == "[":
                path = ()
                brackets = brackets + 1
            elif brackets == 2:
                counts[path] = counts.get(path, -1) + 1
                path = (*path, counts[path])
                brackets = 1
                offsets[path] = match.start()
        elif token in "{[":
            offsets.setdefault(path, match.start())
            in_key = token == "{"
            path = path if in_key else (*path, 0)
            opened.append((*path, "") if in_key else path)
        elif token in "}]":
            opened.pop()
            in_key = False
        elif token == ",":
            *parent, last = opened[-1]
            in_key = not isinstance(last, int)
            if isinstance(last, int):
                opened[-1] = (*parent, last + 1)
            path = tuple(parent) if in_key else opened[-1]
        elif token == "=":
            in_key = False
        elif in_key:
            path = (*path, token.strip("\"'"))
            offsets.setdefault(path, match.start())
    return offsets
