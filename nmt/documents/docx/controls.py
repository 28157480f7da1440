"""Content controls, some of which Word fills in by itself whenever it opens the document."""

from nmt.documents.office.package import discard, namespace_of
from nmt.documents.parsing.xml_stream import Element, any_attribute, child

# A cover page shows these properties of the document, which are prose. The others are names and data.
_PROSE_PROPERTIES = ("title[1]", "subject[1]", "description[1]", "Abstract[1]")


class ContentControls:
    """The content controls of a part."""

    def __init__(self, root: Element) -> None:
        self._w = namespace_of(root)
        self._data_controls: set[Element] = set()
        self._lists: set[Element] = set()
        self._bound_prose: list[tuple[Element, Element, str]] = []  # Each has its binding, and its text so far.
        for properties in root.iter(f"{self._w}sdtPr"):
            control = properties.getparent()
            if child(properties, "dropDownList") is not None or child(properties, "comboBox") is not None:
                self._lists.add(control)
            if child(properties, "showingPlcHdr") is not None:
                continue
            binding = child(properties, "dataBinding")
            if binding is not None and any_attribute(binding, "xpath").endswith(_PROSE_PROPERTIES):
                self._bound_prose.append((control, binding, self._text_of(control)))
            elif any(child(properties, name) is not None for name in ("dataBinding", "date")):
                self._data_controls.add(control)

    def holds_data(self, element: Element) -> bool:
        """Whether an element lies in a control that shows a date or stored data, where a translation would not last."""
        return not self._data_controls.isdisjoint(element.iterancestors(f"{self._w}sdt"))

    def is_list(self, control: Element) -> bool:
        """Whether a control shows one of a list of choices."""
        return control in self._lists

    def unbind_translated(self) -> None:
        """Keep Word from putting the original back into a translated title."""
        for control, binding, text in self._bound_prose:
            if self._text_of(control) != text:
                discard(binding)

    def _text_of(self, control: Element) -> str:
        return "".join(node.text or "" for node in control.iter(f"{self._w}t"))
