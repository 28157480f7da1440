// One file's row in the list: its state, its buttons, and what the server found to check in its translation.

import { byId, createElement, formatNumber, hasFocus } from "./dom.js";

const CONTROLS_BY_STATE = {
  waiting: ["cancel"],
  running: ["cancel"],
  overdue: ["retry", "cancel"],
  locked: ["remove"],
  cancelled: ["retry", "remove"],
  failed: ["retry", "remove"],
  done: ["download", "remove"],
};

export class FileRow {
  state = null;
  element = byId("file-template").content.firstElementChild.cloneNode(true);
  #controls = {};
  #isTable;

  constructor(name, isTable, { onRetry, onCancel, onRemove }) {
    this.#isTable = isTable;
    this.#part("name").textContent = name;
    for (const control of ["download", "retry", "cancel", "remove"]) {
      const element = this.#part(control);
      const label = element.getAttribute("aria-label") ?? element.textContent;
      element.setAttribute("aria-label", `${label}: ${name}`);
      this.#controls[control] = element;
    }
    this.#controls.retry.addEventListener("click", onRetry);
    this.#controls.cancel.addEventListener("click", onCancel);
    this.#controls.remove.addEventListener("click", onRemove);
    this.#part("column").addEventListener("submit", (event) => {
      event.preventDefault();
      onRetry();
    });
    byId("file-list").append(this.element);
  }

  /** The column of a table that has been typed in. Without one, the server takes the only column of text. */
  get column() {
    return this.#part("column").elements.column.value.trim();
  }

  /** Show a state with its buttons. If the button that has the focus goes, the focus stays in the row. */
  setState(state, message) {
    const hadFocus = hasFocus(this.element);
    const shown = CONTROLS_BY_STATE[state];
    this.state = state;
    this.element.classList.toggle("running", state === "running" || state === "overdue");
    this.element.classList.toggle("failed", state === "failed");
    this.#part("state").textContent = message;
    for (const [control, element] of Object.entries(this.#controls)) {
      element.hidden = !shown.includes(control);
    }
    this.#part("column").hidden = !(this.#isTable && (state === "failed" || state === "done"));
    if (hadFocus && (!hasFocus(this.element) || document.activeElement.closest("[hidden]"))) {
      this.#controls[shown[0]].focus({ preventScroll: true });
    }
  }

  showResult({ translated, problems, warnings }) {
    URL.revokeObjectURL(this.#controls.download.href);
    this.#controls.download.href = URL.createObjectURL(translated);
    this.#controls.download.download = translated.name;
    const notes = [...problems.map(describeProblem), ...warnings];
    this.#part("problems").replaceChildren(...notes.map((note) => createElement("li", { textContent: note })));
  }

  remove() {
    URL.revokeObjectURL(this.#controls.download.href);
    if (hasFocus(this.element)) {
      byId("choose").focus();
    }
    this.element.remove();
  }

  #part(name) {
    return this.element.querySelector(`.file-${name}`);
  }
}

/** Word a problem, as in "Check lines 4, 9: a number, sign or unit changed." */
function describeProblem({ description, count, lines }) {
  if (lines.length === 0) {
    return `Check ${formatNumber(count)} ${count === 1 ? "place" : "places"}: ${description}.`;
  }
  const places = `${lines.length === 1 ? "line" : "lines"} ${lines.join(", ")}`;
  const total = count > lines.length ? ` (${formatNumber(count)} places in all)` : "";
  return `Check ${places}: ${description}${total}.`;
}
