// The two lists of languages, and the button that swaps them.

import { byId, onPress, setEnabled } from "./dom.js";
import { savedLanguages, saveLanguages } from "./storage.js";

export const AUTO = "auto";

const DETECT_LABEL = "Detect language";

const sourceList = byId("source");
const targetList = byId("target");
const swapButton = byId("swap");

let languages = [];
let detected = null;
let previousTarget = null;
let currentTarget = null;

/** Offer the languages that are served, and choose those of the last visit, or else the server's `defaults`. */
export function setUpLanguages(served, defaults, { onChange, onSwap }) {
  languages = served.toSorted((first, second) => first.name.localeCompare(second.name));
  const sources = languages.filter((language) => language.targets.length > 0);
  if (sources.length > 1) {
    sources.unshift({ code: AUTO, name: DETECT_LABEL });
  }
  const saved = savedLanguages();
  offer(sourceList, sources, [saved.source, AUTO, defaults.source.code]);
  offerTargets([saved.target, navigator.language, navigator.language.split("-")[0], defaults.target.code]);

  for (const list of [sourceList, targetList]) {
    list.addEventListener("change", () => {
      chooseLanguages(sourceList.value, targetList.value);
      onChange();
    });
  }
  onPress(swapButton, () => {
    chooseLanguages(targetList.value, actualSource());
    onSwap();
  });
}

export function chosenLanguages() {
  return { source: sourceList.value, target: targetList.value };
}

/** Choose a direction. If `target` is not served from `source`, a language that was chosen before takes its place. */
export function chooseLanguages(source, target) {
  sourceList.value = source;
  if (source !== AUTO) {
    showDetected(null);
  }
  offerTargets([target, previousTarget]);
  saveLanguages(sourceList.value, targetList.value);
}

/** Choose another target for a text that is in the present one. Returns whether there is any. */
export function turnAround() {
  const source = targetList.value;
  const candidates = [previousTarget, ...targetsOf(source)];
  const target = candidates.find((code) => code !== source && isServed(source, code));
  if (!target) {
    return false;
  }
  chooseLanguages(AUTO, target);
  return true;
}

/** Name the language that was detected in the list of sources, or none if `code` is null. */
export function showDetected(code) {
  detected = code;
  const option = sourceList.options[0];
  if (option.value === AUTO) {
    option.text = code ? `${languageName(code)} (detected)` : DETECT_LABEL;
  }
  updateSwapButton();
}

export function targetsOf(source) {
  return languages.find((language) => language.code === source)?.targets ?? [];
}

export function isServed(source, target) {
  return targetsOf(source).includes(target);
}

export function languageName(code) {
  return languages.find((language) => language.code === code)?.name ?? code;
}

function actualSource() {
  return sourceList.value === AUTO ? detected : sourceList.value;
}

function offerTargets(preferredCodes) {
  let codes = targetsOf(sourceList.value);
  if (sourceList.value === AUTO) {
    codes = languages.flatMap((language) => language.targets);
  }
  const targets = languages.filter((language) => codes.includes(language.code));
  offer(targetList, targets, preferredCodes);
  if (targetList.value !== currentTarget) {
    previousTarget = currentTarget;
    currentTarget = targetList.value;
  }
  updateSwapButton();
}

/** Fill a list, and choose the first of `preferredCodes` that it has. */
function offer(list, offered, preferredCodes) {
  const codes = offered.map((language) => language.code);
  list.replaceChildren(...offered.map((language) => new Option(language.name, language.code)));
  list.value = preferredCodes.find((code) => codes.includes(code)) ?? codes[0];
}

function updateSwapButton() {
  const source = actualSource();
  const target = targetList.value;
  const canSwap = isServed(target, source);
  setEnabled(swapButton, canSwap);
  if (canSwap || !source) {
    swapButton.title = "Swap the languages";
  } else {
    swapButton.title = `This server does not translate ${languageName(target)} to ${languageName(source)}.`;
  }
}
