// The list of other translations of the piece that is selected.

import { byId, createElement, hasFocus, hide } from "./dom.js";
import { textDirection } from "./output-pane.js";
import { findWords } from "./splitting.js";

const panel = byId("alternatives");
const hint = byId("alternatives-hint");
const list = byId("alternatives-list");

/** List a result's alternatives. `onChoose` is called with the index of the one that is pressed. */
export function showAlternatives(result, language, onChoose) {
  const focusedIndex = Array.from(list.children).findIndex(hasFocus);
  const items = result.alternatives.map((text, index) => {
    const button = createElement("button", { type: "button", className: "quiet" });
    button.append(...stressNewWords(text, result.text));
    button.addEventListener("click", () => onChoose(index));
    const item = createElement("li");
    item.append(button);
    return item;
  });
  list.lang = language;
  list.dir = textDirection(language);
  list.replaceChildren(...items);
  hint.textContent = items.length > 0 ? "" : "The model has no other translation of this.";
  panel.hidden = false;
  items[focusedIndex]?.firstChild.focus();
}

/** Show a message in place of the list. */
export function showAlternativesHint(message) {
  hideAlternatives();
  list.replaceChildren();
  hint.textContent = message;
  panel.hidden = false;
}

export function hideAlternatives() {
  hide(panel, byId("translation"));
}

/** The nodes for `text`, in which the words that `current` lacks are bold. */
function stressNewWords(text, current) {
  const currentWords = new Set(findWords(current).map((word) => word.text));
  const nodes = [];
  let offset = 0;
  for (const word of findWords(text)) {
    if (!currentWords.has(word.text)) {
      nodes.push(text.slice(offset, word.start), createElement("b", { textContent: word.text }));
      offset = word.end;
    }
  }
  nodes.push(text.slice(offset));
  return nodes;
}
