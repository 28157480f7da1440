// The pane in which the text is typed. A key changes nothing in the document but the count, however long the text is.

import { byId, formatNumber, highlight, onPress, scrollPaneTo, setEnabled, setText, textRange } from "./dom.js";

const COUNT_SHOWN_FROM = 0.8; // This is a share of the limit.
const LOW_SURROGATE = /[\udc00-\udfff]/g;

const textArea = byId("text");
const mirror = byId("mirror");
const count = byId("count");
const clearButton = byId("clear");

let characterLimit = Infinity;

/** `onInput` is called for every edit, and `onSubmit` when the user wants the translation at once. */
export function setUpInput(limit, { onInput, onSubmit }) {
  if (limit > 0) {
    characterLimit = limit;
  }
  textArea.addEventListener("input", () => {
    updateControls();
    onInput();
  });
  textArea.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      onSubmit();
    }
  });
  textArea.addEventListener("scroll", () => {
    if (!mirror.hidden) {
      mirror.scrollTop = textArea.scrollTop;
    }
  });
  onPress(clearButton, () => {
    clear();
    onSubmit();
  });
  updateControls();
}

export function inputText() {
  return textArea.value;
}

export function setInputText(text) {
  textArea.value = text;
  updateControls();
}

export function caretOffset() {
  return textArea.selectionStart;
}

/** By how many characters the text is too long, or 0. */
export function excessCharacters() {
  return Math.max(0, countCharacters(textArea.value) - characterLimit);
}

/** Mark a piece and some of its `words`, and scroll to them. */
export function markSource(piece, words) {
  const hasMoved = !textArea.value.startsWith(piece.text, piece.start);
  if (hasMoved) {
    unmarkSource();
    return;
  }
  if (mirror.hidden) {
    // A block drops its last line if that is empty, and a text area does not.
    mirror.textContent = `${textArea.value}\n`;
    mirror.hidden = false;
  }
  const node = mirror.firstChild;
  const pieceRange = textRange(node, piece.start, piece.start + piece.text.length);
  const wordRanges = words.map((word) => textRange(node, piece.start + word.start, piece.start + word.end));
  highlight("source-piece", [pieceRange]);
  highlight("source-words", wordRanges);
  mirror.scrollTop = textArea.scrollTop;
  scrollPaneTo(mirror, (wordRanges[0] ?? pieceRange).getBoundingClientRect());
  textArea.scrollTop = mirror.scrollTop;
}

export function unmarkSource() {
  highlight("source-piece", []);
  highlight("source-words", []);
}

function clear() {
  textArea.focus();
  textArea.select();
  // Unlike a new value, this command can be undone.
  if (!document.execCommand("delete")) {
    setInputText("");
  }
}

function updateControls() {
  if (!mirror.hidden) {
    mirror.hidden = true;
  }
  const characters = countCharacters(textArea.value);
  const isNearLimit = characters >= COUNT_SHOWN_FROM * characterLimit;
  setText(count, isNearLimit ? `${formatNumber(characters)} / ${formatNumber(characterLimit)}` : "");
  count.classList.toggle("error", characters > characterLimit);
  setEnabled(clearButton, characters > 0);
}

/** Count as the server does, for which an emoji is one character. */
function countCharacters(text) {
  return text.length - (text.match(LOW_SURROGATE)?.length ?? 0);
}
