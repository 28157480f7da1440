// The start of the page: it asks the server what it offers, and then sets up the parts.

import { getLanguages, getSettings } from "./api.js";
import { byId } from "./dom.js";
import { resumeFiles, setUpFiles } from "./files.js";
import { askForKey, setUpKeyForm } from "./key-form.js";
import { hideNotice, showRetry } from "./notice.js";
import { setUpText, translateText } from "./text.js";

async function start() {
  let settings;
  let languages;
  try {
    [settings, languages] = await Promise.all([getSettings(), getLanguages()]);
  } catch (error) {
    showRetry(error.message, start);
    return;
  }
  hideNotice();

  setUpText(settings, languages);
  if (settings.filesTranslation) {
    setUpFiles(settings);
  }
  setUpKeyForm(() => {
    translateText();
    resumeFiles();
  });
  if (settings.keyRequired) {
    askForKey();
    if (!byId("text").value) {
      byId("key").focus();
    }
  }
}

start();
