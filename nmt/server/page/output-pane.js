// The pane that shows the translation, with each problem under its sentence. Every piece has an element of its own.

import { byId, createElement, hasFocus, scrollPaneTo, textRange } from "./dom.js";
import { targetsOf } from "./language-picker.js";
import { findWords } from "./splitting.js";

const RIGHT_TO_LEFT_SCRIPTS = ["Adlm", "Arab", "Hebr", "Nkoo", "Rohg", "Syrc", "Thaa"];

const pane = byId("translation");
const elementsByPiece = new WeakMap();
const piecesByElement = new WeakMap();

let onSwitchSource = null;
let lastVisitedProblem = null;

/** `switchSource` is called with a language's code when the user asks to translate from that one. */
export function setUpOutput(switchSource) {
  onSwitchSource = switchSource;
}

export function textDirection(code) {
  try {
    return RIGHT_TO_LEFT_SCRIPTS.includes(new Intl.Locale(code).maximize().script) ? "rtl" : "ltr";
  } catch {
    return "auto"; // A model may name its language with a code that is no valid tag.
  }
}

/** Show a change that `Translation.update` made. An old translation stays, greyed, until the new one replaces it. */
export function showChange({ removed, added, next }, target) {
  pane.lang = target;
  pane.dir = textDirection(target);
  const oldTexts = removed.map((piece) => shownText(piece));
  for (const piece of removed) {
    keepFocusOutside(elementsByPiece.get(piece));
    elementsByPiece.get(piece).remove();
  }

  const fragment = new DocumentFragment();
  for (const [index, piece] of added.entries()) {
    const element = createElement("div", { className: "piece" });
    element.classList.toggle("inline", piece.isInline);
    elementsByPiece.set(piece, element);
    piecesByElement.set(element, piece);
    if (piece.result) {
      showPiece(piece);
    } else if (oldTexts[index]) {
      element.classList.add("stale");
      element.append(piece.before, createWords(oldTexts[index]), piece.after);
    }
    fragment.append(element);
  }
  pane.insertBefore(fragment, next ? elementsByPiece.get(next) : null);
}

/** Remove the greyed translations, once no new ones are coming. */
export function removeStaleText() {
  for (const element of pane.querySelectorAll(".stale")) {
    element.replaceChildren();
  }
}

export function showPiece(piece) {
  const element = elementsByPiece.get(piece);
  const text = piece.result.text;
  const words = findWords(text);
  keepFocusOutside(element);
  element.classList.remove("stale");
  element.replaceChildren(piece.before);

  let offset = 0;
  let after = piece.after;
  for (const problem of problemsToShow(piece)) {
    const [first, stop] = problem.words;
    const start = Math.max(offset, words[first]?.start ?? text.length);
    const end = Math.max(start, words[stop - 1]?.end ?? text.length);
    const sentence = createWords(text.slice(start, end));
    sentence.classList.add("doubtful");
    if (problem.language) {
      sentence.lang = problem.language.code;
      sentence.dir = "auto";
    }
    element.append(createWords(text.slice(offset, start)), sentence);

    // The note starts a new line. It follows the sentence's own space or line end, which would else show as a gap.
    offset = Math.max(end, words[stop]?.start ?? text.length);
    element.append(createWords(text.slice(end, offset)));
    if (offset === text.length) {
      const cut = after.includes("\n") ? after.indexOf("\n") + 1 : after.length;
      element.append(after.slice(0, cut));
      after = after.slice(cut);
    }
    element.append(createNote(problem));
  }
  element.append(createWords(text.slice(offset)), after);
}

/** Let a run of pieces in one foreign language show a single note. Returns the number of notes that are shown. */
export function mergeRepeatedProblems(pieces) {
  let count = 0;
  let previousLanguage = null;
  for (const piece of pieces) {
    const language = piece.result ? foreignLanguage(piece.result) : null;
    const isRepeated = language !== null && language === previousLanguage;
    elementsByPiece.get(piece).classList.toggle("repeats-problem", isRepeated);
    if (piece.result && !isRepeated) {
      count += problemsToShow(piece).length;
    }
    previousLanguage = language;
  }
  return count;
}

/** Scroll to the problem after the one that was visited last. Returns its piece and its message. */
export function visitNextProblem() {
  const notes = Array.from(pane.querySelectorAll(".piece:not(.repeats-problem) .problem"));
  lastVisitedProblem = notes[(notes.indexOf(lastVisitedProblem) + 1) % notes.length];
  scrollPaneTo(pane, lastVisitedProblem.getBoundingClientRect());
  return { piece: pieceAt(lastVisitedProblem), message: lastVisitedProblem.firstChild.textContent };
}

export function scrollToPiece(piece) {
  scrollPaneTo(pane, elementsByPiece.get(piece).getBoundingClientRect());
}

/** Shade the piece whose alternatives are offered, or none. */
export function showSelected(piece) {
  pane.querySelector(".selected")?.classList.remove("selected");
  if (piece) {
    elementsByPiece.get(piece).classList.add("selected");
  }
}

/** The piece that an element of the pane belongs to, if any. */
export function pieceAt(element) {
  return piecesByElement.get(element.closest(".piece"));
}

/** Whether a piece is in view, or below it. */
export function isBelowTop(piece) {
  return elementsByPiece.get(piece).getBoundingClientRect().bottom > pane.getBoundingClientRect().top;
}

/** The words of a piece's translation, each with the text `node` that holds it and its offsets in that node. */
export function wordsOf(piece) {
  return textNodes(piece).flatMap((node) => findWords(node.data).map((word) => ({ ...word, node })));
}

export function rangeOf(word) {
  return textRange(word.node, word.start, word.end);
}

function textNodes(piece) {
  return Array.from(elementsByPiece.get(piece).querySelectorAll(".words"), (span) => span.firstChild);
}

function shownText(piece) {
  return textNodes(piece).reduce((text, node) => text + node.data, "");
}

function createWords(text) {
  const span = createElement("span", { className: "words" });
  span.append(new Text(text));
  return span;
}

function createNote(problem) {
  const note = createElement("div", { className: "problem", role: "note", lang: "en", dir: "ltr" });
  note.append(createElement("span", { textContent: problem.message }));
  const language = problem.language;
  if (language && targetsOf(language.code).length > 0) {
    const button = createElement("button", { type: "button", textContent: `Translate from ${language.name}` });
    button.addEventListener("click", () => onSwitchSource(language.code));
    note.append(button);
  }
  return note;
}

function problemsToShow(piece) {
  const { text, best, problems } = piece.result;
  if (problems.length === 0) {
    return [];
  }
  const words = [0, findWords(text).length];
  if (text !== best) {
    // The server checks only its best translation, and an alternative often shares its fault.
    return [{ words, message: `Check this too. In the first translation: ${problems[0].message}` }];
  }
  if (foreignLanguage(piece.result)) {
    return [{ ...problems[0], words }];
  }
  return problems;
}

/** The code of the foreign language that a whole result is in, or null. */
function foreignLanguage({ best, problems }) {
  const code = problems[0]?.language?.code;
  if (!code || problems.some((problem) => problem.language?.code !== code)) {
    return null;
  }
  const foreignWords = problems.reduce((count, { words }) => count + words[1] - words[0], 0);
  return foreignWords === findWords(best).length ? code : null;
}

/** A note's button may have the focus when its piece is replaced. */
function keepFocusOutside(element) {
  if (hasFocus(element)) {
    pane.focus({ preventScroll: true });
  }
}
