"""The catalogues of apps, as libraries that are not ours write and read them. Messages are a mapping of flat keys."""

import io
import json

import javaproperties
import yaml
from translate.storage import aresource, properties, ts2


def _write_store(store, messages):
    for key, text in messages.items():
        unit = store.addsourceunit(text)
        unit.setid(key)
        unit.target = text
    return bytes(store).decode()


def _write_qt(messages, language=None):
    store = ts2.tsfile()
    for key, text in messages.items():
        unit = store.addsourceunit(key if language else text)
        unit.xmlelement.set("id", key)
        unit.target = text if language else ""
    store.settargetlanguage(language or "de")
    return bytes(store).decode()


def _write_xcstrings(messages, language="en"):
    strings = {
        key: {"localizations": {language: {"stringUnit": {"state": "translated", "value": text}}}}
        for key, text in messages.items()
    }
    catalogue = {"sourceLanguage": "en", "strings": strings, "version": "1.0"}
    return json.dumps(catalogue, indent=2, separators=(",", " : "), ensure_ascii=False)


def _read_xcstrings(text):
    strings = json.loads(text)["strings"].items()
    units = {key: string["localizations"].get("de") for key, string in strings}
    return {key: unit["stringUnit"]["value"] for key, unit in units.items() if unit}


def _parse(store_class, text):
    return store_class.parsefile(io.BytesIO(text.encode())).units


def _join_surrogates(text):
    return text.encode("utf-16", "surrogatepass").decode("utf-16")


def _yaml_writer(**style):
    return lambda messages, language="en": yaml.safe_dump({language: {"page": messages}}, sort_keys=False, **style)


def _read_yaml(text):
    return yaml.safe_load(text)["de"]["page"]


def _write_properties(messages, language=None):
    return javaproperties.dumps(messages, timestamp=False)


# For each file's name, this has `write(messages, language)` and `read(text)`, which gives the German messages.
APP_FILES = {
    "nested.json": (
        lambda messages, language=None: json.dumps({"page": messages, "size": 1.50}, indent=2),
        lambda text: json.loads(text)["page"],
    ),
    "compact.json": (
        lambda messages, language=None: json.dumps(messages, separators=(",", ":"), ensure_ascii=False),
        json.loads,
    ),
    "extension.json": (
        lambda messages, language=None: json.dumps(
            {key: {"message": text, "description": "A note"} for key, text in messages.items()}, indent="\t"
        ),
        lambda text: {key: value["message"] for key, value in json.loads(text).items()},
    ),
    "strings.xml": (
        lambda messages, language=None: _write_store(aresource.AndroidResourceFile(), messages),
        lambda text: {unit.getid(): unit.target for unit in _parse(aresource.AndroidResourceFile, text)},
    ),
    "messages.properties": (
        _write_properties,
        lambda text: {unit.name: _join_surrogates(unit.source) for unit in _parse(properties.javautf8file, text)},
    ),
    "block.yml": (_yaml_writer(allow_unicode=True), _read_yaml),
    "flow.yml": (_yaml_writer(default_flow_style=True), _read_yaml),
    "literal.yml": (_yaml_writer(default_style="|", allow_unicode=True, indent=4), _read_yaml),
    "folded.yml": (_yaml_writer(default_style=">", allow_unicode=True, width=20), _read_yaml),
    "Localizable.xcstrings": (_write_xcstrings, _read_xcstrings),
    "app.ts": (_write_qt, lambda text: {unit.xmlelement.get("id"): unit.target for unit in _parse(ts2.tsfile, text)}),
}
