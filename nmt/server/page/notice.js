// The message above the panes, with at most one button.

import { byId, hide, onPress, setEnabled, setText } from "./dom.js";

const notice = byId("notice");
const message = byId("notice-message");
const button = byId("notice-action");

let currentAction = null;

onPress(button, () => currentAction.run());

/** `action` has the `label` of the button, and the function to `run` when it is pressed. */
export function showNotice(text, { isError = false, action = null } = {}) {
  currentAction = action;
  notice.hidden = false;
  notice.classList.toggle("error", isError);
  setText(message, text);
  if (action) {
    button.hidden = false;
    setText(button, action.label);
    setEnabled(button, true);
  } else {
    hide(button, byId("translation"));
  }
}

/** Show an error with a button to try again. The button stays during that attempt, so that it keeps the focus. */
export function showRetry(text, retry) {
  function run() {
    notice.classList.remove("error");
    setText(message, "Trying again…");
    setEnabled(button, false);
    retry();
  }
  showNotice(text, { isError: true, action: { label: "Try again", run } });
}

export function hideNotice() {
  hide(notice, byId("translation"));
  setText(message, "");
}
