"""Qt Linguist's `.ts` files. Empty translations are filled in, and stay `unfinished` until someone has read them."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from nmt.documents.document import Document
from nmt.documents.keyed.catalogue import StoredText
from nmt.documents.keyed.entries import Entry, insert_members, line_end_of, space_before
from nmt.documents.keyed.xml_nodes import XmlNode, parse_xml, with_attribute
from nmt.documents.messages import MessageSyntax, translate_message
from nmt.documents.parsing.states import skip_reason_for_state
from nmt.documents.plurals import numbered_forms
from nmt.text.languages import base_language, standard_tag

_SYNTAX = MessageSyntax(("qt",))
_GONE = ("obsolete", "vanished")
_OPTIONAL_ENDING = re.compile(r"(?<=\w)\((e?s)\)")  # A source stands for both of its forms, as `%n file(s)` does.

# Qt's forms are CLDR's in their order, except in these languages. Each form is given by a number that takes it.
_OWN_FORMS: dict[str, tuple[int | None, ...]] = {
    **dict.fromkeys(("fa", "hu", "om", "tr", "vi"), (None,)),
    **dict.fromkeys(("ba", "br", "he", "km", "la", "lo", "oc", "qu", "rn", "rw", "wo"), (1, 2)),
    **dict.fromkeys(("dv", "ga", "mi", "mk", "sa", "sm"), (1, 2, 3)),
    "cy": (0, 1, 2, 6, 7),
    "lv": (1, 2, 0),
    "mt": (1, 2, 11, 20),
}


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def rewrite(document: Document) -> str:
    root = _parse(document)
    language = root.attributes.get("language", "")
    document.check_source(root.attributes.get("sourcelanguage"))
    # A file for the source's own language holds its plurals, and the texts of messages that go by an id.
    is_template = _is_template(document, root)
    edits = []
    if document.target and (is_template or not language):
        language = standard_tag(document.target, separator="_")
        tag = with_attribute(root.start_tag, "language", language)
        edits.append(_Edit(root.start, root.start + len(root.start_tag), tag))
    document.check_target(language)
    examples = _form_examples(language)
    for context in root.children("context"):
        for message in context.children("message"):
            edits += _translate(document, message, examples, is_template)

    parts: list[str] = []
    copied_up_to = 0
    for edit in edits:
        parts += document.text[copied_up_to : edit.start], edit.text
        copied_up_to = edit.end
    return "".join([*parts, document.text[copied_up_to:]])


def merge(new: Document, old: Document) -> str:
    """The old file with the messages that it lacks. Where it has no translation, it takes that of the new file."""
    new_root, old_root = _parse(new), _parse(old)
    if _is_template(old, old_root):
        old.check_target(old_root.attributes["language"])
    old.check_target(old_root.attributes.get("language"))
    is_template = _is_template(new, new_root)
    line_end = line_end_of(old.text)

    def copy(node: XmlNode) -> str:
        """An element of the new file. The texts of a template are no translations, and are taken out."""
        text = new.text[node.start : node.end]
        if is_template:
            text = re.sub(r"<translation\b(?![^>]*/>).*?</translation>", "<translation/>", text, flags=re.S)
        return re.sub(r"\r?\n", line_end, text)

    def merge_children(new_parent: XmlNode, old_parent: XmlNode, name: str) -> str:
        old_nodes = {Entry(_key(node), node.start, 0, 0, node.end): node for node in old_parent.children()}
        by_key = {entry.key: entry for entry, node in old_nodes.items() if node.name == name}
        changed: dict[Entry, str] = {}
        added: dict[Entry | None, list[str]] = defaultdict(list)
        previous = next((entry for entry, node in old_nodes.items() if node.name == "name"), None)
        for node in new_parent.children(name):
            if _key(node) not in by_key:
                added[previous].append(copy(node))
                continue
            previous = by_key[_key(node)]
            if name == "context":
                changed[previous] = merge_children(node, old_nodes[previous], "message")
            elif any(_forms(node)) and not is_template and not any(_forms(old_nodes[previous])):
                changed[previous] = copy(node)
        group = Entry("", old_parent.start, old_parent.start, old_parent.end, old_parent.end, None, list(old_nodes))
        group.separator, group.insert_at = old_parent.layout(old.text)
        return insert_members(old.text, group, changed, added)

    if not old_root.end_tag:
        return new.text
    return old.text[: old_root.start] + merge_children(new_root, old_root, "context") + old.text[old_root.end :]


def read_texts(document: Document) -> Iterator[StoredText]:
    root = _parse(document)
    language = root.attributes.get("language") or None
    source_language = root.attributes.get("sourcelanguage") or "en"
    examples = _form_examples(language or "")
    for number, message in enumerate(
        node for context in root.children("context") for node in context.children("message")
    ):
        translation = message.child("translation")
        skip_reason = skip_reason_for_state(translation.attributes.get("type", "")) if translation else ""
        forms = _forms(message) or [""]
        counts = examples if _is_numerus(message) else (None,)
        # A later form replaces an earlier one, so each original is paired with the last form that is made from it.
        texts = {
            _original(_text_of(message, "source"), count): form for count, form in zip(counts, forms, strict=False)
        }
        for source, text in texts.items():
            yield StoredText(source_language, (str(number), source), source)
            yield StoredText(language, (str(number), source), text, skip_reason)


def _parse(document: Document) -> XmlNode:
    return parse_xml(document, "TS", "a Qt translation file")


def _is_template(document: Document, root: XmlNode) -> bool:
    language = base_language(root.attributes.get("language", ""))
    source = base_language(root.attributes.get("sourcelanguage") or document.source or "en")
    return language == source != base_language(document.target or source)


def _key(node: XmlNode) -> str:
    """What identifies a context or a message, as it does for `lupdate`."""
    return node.attributes.get("id") or repr([_text_of(node, name) for name in ("name", "source", "comment")])


def _text_of(node: XmlNode, name: str) -> str:
    child = node.child(name)
    return child.text.replace("\r\n", "\n") if child else ""


def _is_numerus(message: XmlNode) -> bool:
    return message.attributes.get("numerus") == "yes"


def _form_nodes(message: XmlNode) -> list[XmlNode]:
    translation = message.child("translation")
    if translation is None:
        return []
    return list(translation.children("numerusform")) if _is_numerus(message) else [translation]


def _forms(message: XmlNode) -> list[str]:
    """The text of each form of a message's translation. Of several lengths of a text, the first is the longest."""
    nodes = [node.child("lengthvariant") or node for node in _form_nodes(message)]
    return [node.text.replace("\r\n", "\n") if node.text.strip() else "" for node in nodes]


def _form_examples(language: str) -> tuple[int | None, ...]:
    """For each plural form that Qt gives a language, a number that takes it. The only form of a language has None."""
    cldr_forms = numbered_forms({"one": True, "other": True}, "en", language or None)
    return _OWN_FORMS.get(base_language(language)) or tuple(form.example for form in cldr_forms)


def _original(source: str, count: int | None) -> str:
    return _OPTIONAL_ENDING.sub("" if count == 1 else r"\1", source)


def _translate(
    document: Document, message: XmlNode, examples: tuple[int | None, ...], is_template: bool
) -> list[_Edit]:
    """The edit that fills in the empty forms of a message, if it has any."""
    text, line = document.text, document.line_at(message.start)
    translation, source_node = message.child("translation"), message.child("source")
    if translation and translation.attributes.get("type") in _GONE:
        return []
    source, stored = _text_of(message, "source"), _forms(message)
    counts = examples if _is_numerus(message) else (None,)
    contents = [
        "" if is_template or not form else _content(text, node)
        for node, form in zip(_form_nodes(message), stored, strict=True)
    ]
    contents += [""] * (len(counts) - len(contents))
    if all(contents[: len(counts)]) or not (source.strip() or (is_template and any(stored))):
        return []
    if source_node and source_node.child("byte"):
        document.note("left for holding control characters", line)
        return []

    if is_template:
        contents = [""] * len(counts)
    for index, count in enumerate(counts):
        original = _original(source, count) if _is_numerus(message) else source
        if is_template and all(stored or [""]):
            original = stored[0 if count == 1 else -1]
        if not contents[index]:
            translated = translate_message(document, original, line, _SYNTAX, count=count)
            contents[index] = _escape(translated).replace("\n", line_end_of(text))

    *_, last_child = message.children()
    space = space_before(text, (translation or last_child).start)
    content = contents[0]
    if _is_numerus(message):
        inner_space = f"{space}    " if "\n" in space else ""
        content = "".join(f"{inner_space}{_numerus_form(form)}" for form in contents) + (inner_space and space)
    if translation is None:
        return [_Edit(last_child.end, last_child.end, f'{space}<translation type="unfinished">{content}</translation>')]
    tag = with_attribute(text[translation.start : translation.attributes_end], "type", "unfinished")
    return [_Edit(translation.start, translation.end, f"{tag}>{content}</translation>")]


def _content(text: str, node: XmlNode) -> str:
    return text[node.start + len(node.start_tag) : node.end - len(node.end_tag)]


def _numerus_form(content: str) -> str:
    variants = ' variants="yes"' if "<lengthvariant" in content else ""
    return f"<numerusform{variants}>{content}</numerusform>"


def _escape(text: str) -> str:
    """Text as `lupdate` writes it, so that running that changes nothing."""
    return html.escape(text).replace("&#x27;", "&apos;")
