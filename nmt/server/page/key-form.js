// The form that asks for the API key. It stays until the server accepts a key, and the key is never stored.

import { useKey } from "./api.js";
import { announce, byId, hide } from "./dom.js";

const INVALID_CHARACTER = /[^!-~]/;

const form = byId("key-form");
const field = byId("key");
const message = byId("key-message");

/** `onAccepted` is called whenever the server has accepted a key. */
export function setUpKeyForm(onAccepted) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (await submit(field.value.trim())) {
      hide(form, byId("text"));
      announce("The key is accepted.");
      onAccepted();
    }
  });
}

/** Show the form. This leaves the focus alone, or else the rest of a text that is being typed would land in it. */
export function askForKey() {
  if (form.hidden) {
    form.hidden = false;
    showMessage("This server needs its API key.", { isError: false });
  }
  form.scrollIntoView({ block: "nearest" });
}

async function submit(key) {
  if (!key) {
    showMessage("Enter the key first.", { isError: true });
    return false;
  }
  if (INVALID_CHARACTER.test(key)) {
    showMessage("A key has only ASCII letters, digits and signs, and no spaces. Type it again.", { isError: true });
    return false;
  }
  showMessage("Checking the key…", { isError: false });
  try {
    await useKey(key);
    return true;
  } catch (error) {
    showMessage(error.needsKey ? "That API key is wrong." : error.message, { isError: true });
    return false;
  }
}

function showMessage(text, { isError }) {
  message.textContent = text;
  message.classList.toggle("error", isError);
  field.setAttribute("aria-invalid", String(isError));
}
