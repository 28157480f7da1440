// The button that copies the translation.

import { announce, byId, onPress } from "./dom.js";

const CONFIRMATION_MS = 2000;

const label = byId("copy-label");

let labelTimer = null;

export function setUpCopying(getText) {
  onPress(byId("copy"), async () => {
    const isCopied = await copy(getText());
    label.textContent = isCopied ? "Copied" : "Not copied";
    announce(isCopied ? "The translation is copied." : "The browser does not allow copying.");
    clearTimeout(labelTimer);
    labelTimer = setTimeout(() => {
      label.textContent = "Copy";
    }, CONFIRMATION_MS);
  });
}

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return copyByCommand(text);
  }
}

/** A page that comes over plain HTTP from another machine has no `navigator.clipboard`. */
function copyByCommand(text) {
  function supplyText(event) {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  }
  document.addEventListener("copy", supplyText);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", supplyText);
  return isCopied;
}
