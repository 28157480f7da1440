"""Drives Weblate's own classes against a server, and prints what they return. It runs in Weblate's environment.

python weblate_client.py URL KEY TEXT
"""

import json
import os
import sys
from pathlib import Path
from unittest.mock import MagicMock

SETTINGS = """
from weblate.settings_example import *
DATA_DIR = CACHE_DIR = {folder!r}
SITE_DOMAIN = "localhost"
SECRET_KEY = "test"
DATABASES = {{"default": {{"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}}}
CACHES = {{name: {{"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}} for name in ("default", "avatar")}}
LOGGING = {{"version": 1}}
"""


def main(url, key, text):
    import django

    Path("weblate_settings.py").write_text(SETTINGS.format(folder=os.getcwd()))
    sys.path[0] = os.getcwd()
    os.environ["DJANGO_SETTINGS_MODULE"] = "weblate_settings"
    django.setup()
    from weblate.machinery.deepl import DeepLTranslation
    from weblate.machinery.libretranslate import LibreTranslateTranslation

    def translate(service, source, target, unit=None):
        assert service.is_supported(source, target)
        return service.download_multiple_translations(source, target, [(text, unit)])[text][0]["text"]

    libretranslate = LibreTranslateTranslation({"url": url, "key": key})
    deepl = DeepLTranslation({"url": f"{url}/v2/", "key": key, "formality": "default", "next_gen": True})
    libretranslate.validate_settings()
    deepl.validate_settings()
    found = [translate(libretranslate, "en", "de"), translate(deepl, "EN", "DE")]

    # A project's glossary lives in Weblate's database. These stand in for that, and for a string of the project.
    unit = MagicMock()
    unit.translation.component.project.id = 1
    for entries in ("bread\tSuppe", "bread\tMilch"):
        deepl.get_glossary_tsv = lambda *_, entries=entries: entries
        found.append(translate(deepl, "EN", "DE", unit))
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
