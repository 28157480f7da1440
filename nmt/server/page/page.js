// Whatever a user or the server wrote enters the page as `textContent`, never as markup.
const $ = id => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const PAUSE = 250; // milliseconds without typing before a request
const WORD = /((?:[^\s\x1c-\x1f\x85]|\ufeff)+)/; // as Python splits, since the links count such words
const HINT = "Point at a word, or step through with the arrow keys, to see its source.";

let languages = [], links = [], pointed = -1, timer;
const running = {text: null, file: null};

async function call(path, options = {}) {
  const key = $("key").value.trim();
  if (/[^!-~]/.test(key)) throw new Error("The key has a character that no key has. Type it again.");
  const headers = {...options.headers, ...(key && {Authorization: `Bearer ${key}`})};
  const reply = await fetch(path, {...options, headers}).catch(() => {
    throw new Error("The server does not answer. Check that it is running, and try again.");
  });
  if (reply.ok) return reply;
  if (reply.status === 403) {
    $("unlock").hidden = false;
    throw new Error(key ? "That API key is wrong." : "This server needs its API key.");
  }
  throw new Error((await reply.json().catch(() => ({}))).error ?? `The server answered ${reply.status}.`);
}

function showError(kind, message, retry) {
  const box = $(`${kind}-error`);
  box.hidden = !message;
  box.firstChild.textContent = message;
  box.lastChild.onclick = retry;
}

// Runs `work` in place of the last of its kind, whose request is dropped.
async function attempt(kind, work, failed) {
  running[kind]?.abort();
  const {signal} = running[kind] = new AbortController();
  showError(kind, "");
  try {
    await work(signal);
  } catch (error) {
    if (signal.aborted) return;
    failed();
    showError(kind, error.message, () => attempt(kind, work, failed));
  }
}

function showWords(element, text) {
  const parts = text.split(WORD);
  element.replaceChildren();
  parts.forEach((part, place) => element.append(place % 2 ? make("span", {textContent: part}) : part));
}

function point(word) {
  pointed = word;
  for (const old of document.querySelectorAll(".pointed")) old.classList.remove("pointed");
  const target = $("translation").children[word];
  const sources = links.filter(link => link[1] === word).map(link => $("mirror").children[link[0]]).filter(Boolean);
  for (const span of target ? [target, ...sources] : []) span.classList.add("pointed");
  const origin = sources.map(span => span.textContent).join(" ") || "no single word";
  $("origin").textContent = !links.length ? "" : target ? `${target.textContent} ← ${origin}` : HINT;
}

function waiting(busy) {
  $("status").textContent = busy ? "Translating…" : "";
  $("translation").setAttribute("aria-busy", busy);
}

function show({translatedText = "", alternatives = [], alignment = [], detectedLanguage} = {}) {
  showWords($("translation"), translatedText);
  $("translation").lang = $("alternatives").lang = $("target").value;
  $("alternatives").replaceChildren(...alternatives.map(text => make("li", {textContent: text, dir: "auto"})));
  $("others").hidden = !alternatives.length;
  links = alignment;
  point(-1);
  waiting(false);
  const detected = languages.find(language => language.code === detectedLanguage?.language);
  if (detected) $("status").textContent = `Read as ${detected.name}`;
}

function translate() {
  clearTimeout(timer);
  if (!languages.length) return;
  attempt("text", async signal => {
    const q = $("text").value, source = $("source").value, target = $("target").value;
    if (!q.trim()) return show();
    waiting(true);
    const body = JSON.stringify({q, source, target, alternatives: 3, alignment: true});
    const reply = await call("translate", {method: "POST", headers: {"Content-Type": "application/json"}, body, signal});
    show(await reply.json());
  }, show);
}

function typed() {
  if (!languages.length) return;
  running.text?.abort();
  showWords($("mirror"), $("text").value + "\n");
  links = [];
  point(-1);
  waiting(Boolean($("text").value.trim()));
  clearTimeout(timer);
  timer = setTimeout(translate, PAUSE);
}

function translateFile(file) {
  if (!file) return;
  const reveal = () => $("drop").scrollIntoView({block: "nearest"}); // it may have been dropped far above
  attempt("file", async signal => {
    URL.revokeObjectURL($("result").querySelector("a")?.href);
    $("result").textContent = `Translating ${file.name}…`;
    const body = new FormData();
    Object.entries({file, source: $("source").value, target: $("target").value}).forEach(field => body.append(...field));
    const {translatedFileUrl} = await (await call("translate_file", {method: "POST", body, signal})).json();
    // By a relative address, which also holds behind a proxy, and with the key, which a plain link would lack.
    const reply = await call(`download_file/${translatedFileUrl.split("/").pop()}`, {signal});
    const name = decodeURIComponent(reply.headers.get("Content-Disposition").split("''")[1]);
    const link = make("a", {href: URL.createObjectURL(await reply.blob()), download: name, textContent: name});
    $("result").replaceChildren("Translated: ", link);
    link.click();
  }, () => $("result").replaceChildren()).then(reveal);
  reveal();
  $("file").value = "";
}

function offer(select, offered, wanted) {
  select.replaceChildren(...offered.map(({code, name}) => new Option(name, code)));
  if (offered.some(({code}) => code === wanted)) select.value = wanted;
}

function offerTargets(wanted = $("target").value) {
  const source = $("source").value;
  const codes = new Set(languages.filter(({code}) => source === "auto" || code === source).flatMap(one => one.targets));
  offer($("target"), languages.filter(({code}) => codes.has(code)), wanted);
  $("swap").disabled = !languages.some(one => one.code === $("target").value && one.targets.includes(source));
}

$("text").addEventListener("input", typed);
for (const id of ["source", "target"]) {
  $(id).addEventListener("change", () => (offerTargets(), translate()));
}
$("swap").addEventListener("click", () => {
  const source = $("source").value;
  $("source").value = $("target").value;
  offerTargets(source);
  $("text").value = $("translation").textContent || $("text").value;
  typed();
});
$("unlock").addEventListener("submit", event => {
  event.preventDefault();
  $("unlock").hidden = true; // until the key proves wrong
  $("text").focus();
  for (const retry of document.querySelectorAll(".error:not([hidden]) button")) retry.click();
});
$("translation").addEventListener("pointerover", event => point([...$("translation").children].indexOf(event.target)));
$("translation").addEventListener("mouseleave", () => point(-1));
$("translation").addEventListener("blur", () => point(-1));
$("translation").addEventListener("keydown", event => {
  const step = {ArrowRight: 1, ArrowLeft: -1}[event.key], count = $("translation").children.length;
  if (!step || event.shiftKey || event.altKey) return;
  event.preventDefault();
  point(Math.min(count - 1, Math.max(0, pointed + ($("translation").matches(":dir(rtl)") ? -step : step))));
});
$("choose").addEventListener("click", () => $("file").click());
$("file").addEventListener("change", () => translateFile($("file").files[0]));
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, event => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") translateFile(event.dataTransfer.files[0]);
  });
}

attempt("text", async () => {
  languages = (await (await call("languages")).json()).sort((a, b) => a.name.localeCompare(b.name));
  const sources = languages.filter(language => language.targets.length);
  offer($("source"), sources.length > 1 ? [{code: "auto", name: "Detect language"}, ...sources] : sources);
  offerTargets(navigator.language.split("-")[0]);
  typed();
}, show);
