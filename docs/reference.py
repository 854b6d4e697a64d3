"""Write commands.md and python.md from the help texts and docstrings: python docs/reference.py"""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import click

import fcombine as fc
from fcombine.cli import main

MADE = "<!-- Made by docs/reference.py; change the help text or the docstring, then run it. -->"


def table(headings: tuple[str, str], rows: list[tuple[str, str]]) -> str:
    lines = [headings, ("---", "---"), *((f"`{name}`", " ".join(text.split())) for name, text in rows)]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def leaves(context: click.Context) -> Iterator[click.Context]:
    if not isinstance(group := context.command, click.Group):
        yield context
        return
    for name in group.list_commands(context):
        yield from leaves(click.Context(group.get_command(context, name), context, name))


def commands() -> Iterator[str]:
    yield "# Commands"
    yield (
        "Results go to standard output; progress, notes and warnings go to standard error. The exit status is 0 when "
        "done, 2 when\nthe input is at fault, and 1 for anything else. `FCOMBINE_CACHE` moves the cache folder."
    )
    reading: dict[str, str] = {}
    for context in leaves(click.Context(main, info_name="fcombine")):
        command = context.command
        yield f"## {context.command_path.removeprefix('fcombine ')}"
        yield f"`{context.command_path} {' '.join(command.collect_usage_pieces(context))}`"
        for paragraph in inspect.cleandoc(command.help).split("\n\n"):
            yield f"```text\n{inspect.cleandoc(paragraph[1:])}\n```" if paragraph[0] == "\b" else paragraph
        options = [
            (option.name, option.get_help_record(context))
            for option in command.params
            if isinstance(option, click.Option)
        ]
        shared = [record for name, record in options if name.startswith("reading_")]
        if own := [record for _, record in options if record not in shared]:
            yield table(("Option", "Meaning"), own)
        if shared:
            yield "It also takes [the options for reading a file](#reading-a-file)."
            reading |= dict(shared)
    yield "## Reading a file"
    yield "[The data page](data.md) explains them. Those from `--cutoff` on are for tables of forecasts only."
    yield table(("Option", "Meaning"), list(reading.items()))


def call(name: str, thing: Any) -> str:
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(thing).parameters.values()]
    return name + str(inspect.Signature([p for p in parameters if p.name != "self"]))


def prose(thing: Any) -> Iterator[str]:
    text, _, arguments = re.sub(r"\s*>>>.*", "", inspect.getdoc(thing) or "", flags=re.DOTALL).partition("\n\nArgs:\n")
    yield text
    if arguments:
        yield table(("Argument", "Meaning"), re.findall(r"^ {4}(\w[^:]*): (.*(?:\n {8}.*)*)", arguments, re.MULTILINE))


def members(kind: type) -> Iterator[tuple[str, str]]:
    for name, member in inspect.getmembers(kind):
        attribute = isinstance(member, property | cached_property)
        if not name.startswith("_") and name != "of" and (attribute or inspect.isroutine(member)) and member.__doc__:
            yield name if attribute else call(name, member), inspect.getdoc(member).partition("\n\n")[0]


def python() -> Iterator[str]:
    yield "# Python"
    yield "`import fcombine as fc` gives these names. `help(fc.combine)` shows the types and an example too."
    for name in sorted(fc.__all__, key=lambda name: (name[0].isupper(), name)):
        thing = getattr(fc, name)
        yield f"## {name}"
        if inspect.isfunction(thing) or name in ("Combiner", "Store"):
            yield f"```text\n{call(f'fc.{name}', thing)}\n```"
        yield from prose(thing)
        if inspect.isclass(thing) and not issubclass(thing, Exception):
            yield table(("Member", "Meaning"), list(members(thing)))


def pages() -> dict[Path, str]:
    return {
        Path(__file__).with_name(f"{page.__name__}.md"): "\n\n".join([*page(), MADE]) + "\n"
        for page in (commands, python)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
