"""How often a server for English to German detects a text's language rightly. It needs NMT_CORPORA.

The priors in `nmt/server/detection.py` were chosen on other text: Tatoeba, support chat, newstest2013 and Weblate's
messages.
"""

import os
import sys
from pathlib import Path

import polib

from nmt.server.detection import ServedLanguages, detect_sources
from nmt.text.lines import read_lines

SHORT_WORDS = 3


def texts(corpora, language):
    """The lines of newstest2014, and the messages of django-allauth."""
    news = read_lines(corpora / f"newstest/newstest2014-en{'fr' if language == 'fr' else 'de'}.{language}")
    catalogue = polib.pofile(corpora / f"software/allauth.{'fr' if language == 'fr' else 'de'}.po")
    entries = [entry for entry in catalogue if entry.msgstr not in ("", entry.msgid)]
    return [*news, *(entry.msgid if language == "en" else entry.msgstr for entry in entries)]


def main():
    corpora = Path(os.environ.get("NMT_CORPORA") or sys.exit("Set NMT_CORPORA."))
    served = ServedLanguages(["en"], "de", reads_target=False)
    for language in "en", "de", "fr":
        for length, is_short in ("short", True), ("longer", False):
            chosen = [text for text in texts(corpora, language) if (len(text.split()) <= SHORT_WORDS) == is_short]
            found = [detection.language for detection in detect_sources(chosen, served, together=False)]
            right, as_source = (found.count(code) / len(found) for code in (language, "en"))
            print(f"{language}, {len(found):,} {length} texts: {right:.1%} right, {as_source:.1%} read as English")


if __name__ == "__main__":
    main()
