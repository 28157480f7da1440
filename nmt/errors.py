"""Errors and warnings that a user can act on.

The library does not know who is calling it. Where a message refers to an argument or to another function, it holds an
`Argument` or a `Call`, and each interface puts those into its own words with a `Wording`. Python's is the default.
"""

import importlib
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from types import ModuleType


class Message:
    """Text in parts, which are joined without spaces. A part is a string, or one of the subclasses below."""

    def __init__(self, *parts: "str | Message") -> None:
        self.parts = parts

    def __str__(self) -> str:
        return Wording().render(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self!s}>"

    def walk(self) -> Iterator["Message"]:
        """This message, and every message inside it."""
        yield self
        for part in self.parts:
            if isinstance(part, Message):
                yield from part.walk()


class Argument(Message):
    """An argument of a public function, by its name in Python, with the value that was given or that would help."""

    def __init__(self, name: str, value: object = None) -> None:
        super().__init__()
        self.name = name
        self.value = value


class Call(Message):
    """A call of a function in `nmt.__all__`, which the user is advised to make."""

    def __init__(self, function: str, *inputs: object, **arguments: object) -> None:
        super().__init__()
        self.function = function
        self.inputs = inputs
        self.arguments = arguments


class Topic(Enum):
    """What a `Hint` helps with."""

    SEE_THE_PAIRS = auto()  # The user would want to see which pairs were read from a file.
    CONVERT_A_PAIR_FILE = auto()  # A glossary or a memory needs a reading option that only `prepare` takes.


class Hint(Message):
    """A place for advice that differs wholly between the interfaces. One that has none writes nothing here."""

    def __init__(self, topic: Topic) -> None:
        super().__init__()
        self.topic = topic


MessageLike = str | Message


class NmtError(Exception):
    """Something that the user can put right.

    `problem` names the place and the cause, and `advice` gives the way out. `str(error)` has both, worded for Python.
    """

    def __init__(self, problem: MessageLike, advice: MessageLike = "") -> None:
        super().__init__(problem, advice)
        self.problem = problem
        self.advice = advice

    def __str__(self) -> str:
        return str(self.message)

    @property
    def message(self) -> Message:
        """The problem, followed by the advice."""
        if not self.advice:
            return Message(self.problem)
        ends_a_line = isinstance(self.problem, str) and self.problem.endswith("\n")
        return Message(self.problem, "" if ends_a_line else " ", self.advice)

    @property
    def arguments(self) -> list[str]:
        """The names of the arguments that the error refers to, each once."""
        names = (part.name for part in self.message.walk() if isinstance(part, Argument))
        return list(dict.fromkeys(names))


class Wording:
    """Puts a message into words for someone who calls nmt from Python. Other interfaces override its methods."""

    def render(self, text: MessageLike) -> str:
        if isinstance(text, str):
            return text
        if isinstance(text, Argument):
            return self.argument(text)
        if isinstance(text, Call):
            return f"`{self.call(text)}`"
        if isinstance(text, Hint):
            return self.hint(text.topic)
        return "".join(self.render(part) for part in text.parts)

    def argument(self, argument: Argument) -> str:
        if argument.value is None:
            return f"`{argument.name}`"
        return f"`{argument.name}={_literal(argument.value)}`"

    def call(self, call: Call) -> str:
        inputs = [_literal(value) for value in call.inputs]
        arguments = [f"{name}={_literal(value)}" for name, value in call.arguments.items()]
        return f"nmt.{call.function}({', '.join(inputs + arguments)})"

    def hint(self, topic: Topic) -> str:
        """A sentence with a space before it, or nothing."""
        if topic is Topic.CONVERT_A_PAIR_FILE:
            return " Only `nmt.prepare` has that argument, so read the file yourself and give its pairs as a dict."
        return ""


def _literal(value: object) -> str:
    """A value as it would be typed in Python, where a path can be a string."""
    return repr(str(value)) if hasattr(value, "__fspath__") else repr(value)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or raise an error that names the extra which installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise NmtError(
            f"{purpose} needs {package}, which could not be imported ({error}).",
            f'Install it with `pip install {package}`, or with `pip install ".[{extra}]"` in the checkout.',
        ) from error


MAX_LINES_LISTED = 5


def format_lines(numbers: Iterable[int]) -> str:
    """List the first few line numbers, as in `lines 3, 7`."""
    distinct = sorted(set(numbers))
    listed = ", ".join(map(str, distinct[:MAX_LINES_LISTED]))
    if len(distinct) > MAX_LINES_LISTED:
        listed += ", …"
    return f"lines {listed}" if len(distinct) > 1 else f"line {listed}"
