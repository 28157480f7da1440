// Helpers for the document. Whatever a user or the server wrote enters the page as text, and never as markup.

export function byId(id) {
  return document.getElementById(id);
}

export function createElement(tag, properties = {}) {
  return Object.assign(document.createElement(tag), properties);
}

/** Set an element's text, unless it has that text already, which a screen reader might then read out again. */
export function setText(element, text) {
  if (element.textContent !== text) {
    element.textContent = text;
  }
}

export function isEnabled(button) {
  return button.getAttribute("aria-disabled") !== "true";
}

/** Enable or disable a button. Unlike the attribute `disabled`, this lets it keep the focus. */
export function setEnabled(button, enabled) {
  if (isEnabled(button) !== enabled) {
    button.setAttribute("aria-disabled", String(!enabled));
  }
}

/** Call `action` when the button is pressed while it is enabled. */
export function onPress(button, action) {
  button.addEventListener("click", () => {
    if (isEnabled(button)) {
      action();
    }
  });
}

export function hasFocus(element) {
  return element.contains(document.activeElement);
}

/** Hide an element. If the focus is inside it, the focus moves to `successor`. */
export function hide(element, successor) {
  if (hasFocus(element)) {
    successor.focus({ preventScroll: true });
  }
  element.hidden = true;
}

/** Have screen readers say a message. */
export function announce(message) {
  byId("announcement").textContent = message;
}

/** Scroll a pane, and nothing around it, if a rectangle of its content is out of view. */
export function scrollPaneTo(pane, rectangle) {
  const view = pane.getBoundingClientRect();
  if (rectangle.top < view.top || rectangle.bottom > view.bottom) {
    const margin = Math.max(0, view.height - rectangle.height) / 2;
    pane.scrollTop += rectangle.top - view.top - margin;
  }
}

/** Mark ranges of text with the style `::highlight(name)`, in place of those that had it. */
export function highlight(name, ranges) {
  if (CSS.highlights) {
    CSS.highlights.set(name, new Highlight(...ranges));
  }
}

export function textRange(node, start, end) {
  const range = new Range();
  range.setStart(node, start);
  range.setEnd(node, end);
  return range;
}

export function formatNumber(number) {
  return number.toLocaleString("en");
}
