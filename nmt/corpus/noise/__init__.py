"""The rules that mend or drop noisy pairs. `filtering.py` applies them to a corpus."""

from nmt.errors import Argument, Message

KEEP_AS_IT_IS = Message("To train on the text as it is, give ", Argument("keep_noise", True), ".")
