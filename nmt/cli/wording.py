"""The library's errors and warnings in the words of the command line: flags for arguments, and commands for calls."""

import shlex

from nmt.errors import Argument, Call, Topic, Wording

# Every other flag is spelt as its argument is, with hyphens for underscores.
_RENAMED_FLAGS = {"overrides": "set", "start_from": "from", "references": "ref", "kind": "as"}
_HINTS = {
    Topic.SEE_THE_PAIRS: "`nmt prepare --dump` shows the pairs that are read.",
    Topic.CONVERT_A_PAIR_FILE: "That option is for `nmt prepare FILE --dump > pairs.jsonl`, whose output will do here.",
}


class CommandLineWording(Wording):
    """Words an argument as its flag and a call as its command, quoted so that they can be pasted into a shell."""

    def argument(self, argument: Argument) -> str:
        flag = _RENAMED_FLAGS.get(argument.name, argument.name).replace("_", "-")
        if argument.value is False:
            return f"--no-{flag}"
        if argument.value is None or argument.value is True:
            return f"--{flag}"
        values = argument.value if isinstance(argument.value, list) else [argument.value]
        return " ".join(f"--{flag} {shlex.quote(str(value))}" for value in values)

    def call(self, call: Call) -> str:
        inputs = [shlex.quote(str(value)) for value in call.inputs]
        flags = [self.argument(Argument(name, value)) for name, value in call.arguments.items()]
        return " ".join(["nmt", call.function, *inputs, *flags])

    def hint(self, topic: Topic) -> str:
        return f" {_HINTS[topic]}"


WORDING = CommandLineWording()
