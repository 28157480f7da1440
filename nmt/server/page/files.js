// Translating files. Each has its own row, and they take turns.

import { RequestError, translateFile } from "./api.js";
import { announce, byId } from "./dom.js";
import { FileRow } from "./file-row.js";
import { askForKey } from "./key-form.js";
import { AUTO, chosenLanguages, languageName } from "./language-picker.js";

// A browser opens six connections to a server, and the text and the check of its health need the other four.
const PARALLEL_FILES = 2;
// A file can rightly take minutes. After this time the page offers to send it again, but goes on waiting.
const OVERDUE_MS = 120_000;

const jobs = new Set(); // Each has a `file`, its `row`, its `languages`, and a `controller` while it runs.
let maxBytes = Infinity;
let tableExtensions = [];

export function setUpFiles(settings) {
  maxBytes = settings.maxFileBytes;
  tableExtensions = settings.tableFilesFormat;
  const formats = settings.supportedFilesFormat.join(" ");
  byId("files-hint").textContent = `Choose or drop files of up to ${formatSize(maxBytes)}: ${formats}`;
  byId("files").hidden = false;

  const input = byId("file");
  byId("choose").addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    addFiles(Array.from(input.files));
    input.value = ""; // Otherwise choosing the same file again would not count as a change.
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, handleDrag);
  }
  window.addEventListener("beforeunload", (event) => {
    if (jobsIn("waiting", "running", "overdue").length > 0) {
      event.preventDefault();
    }
  });
}

export function addFiles(files) {
  for (const file of files) {
    const job = { file, controller: null };
    const isTable = tableExtensions.some((extension) => file.name.toLowerCase().endsWith(extension));
    job.row = new FileRow(file.name, isTable, {
      onRetry: () => enqueue(job, chosenLanguages()),
      onCancel: () => cancel(job),
      onRemove: () => remove(job),
    });
    jobs.add(job);
    enqueue(job, chosenLanguages());
    job.row.element.scrollIntoView({ block: "nearest" });
  }
}

/** Send the files that were refused for want of the key. */
export function resumeFiles() {
  for (const job of jobsIn("locked")) {
    enqueue(job, job.languages);
  }
}

function handleDrag(event) {
  if (!event.dataTransfer.types.includes("Files")) {
    return;
  }
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") {
    addFiles(Array.from(event.dataTransfer.files));
  }
}

function jobsIn(...states) {
  return Array.from(jobs).filter((job) => states.includes(job.row.state));
}

function enqueue(job, languages) {
  job.controller?.abort();
  job.languages = languages;
  job.row.setState("waiting", "Waiting for its turn…");
  startWaitingJobs();
}

function cancel(job) {
  job.controller?.abort();
  job.row.setState("cancelled", "Cancelled.");
  startWaitingJobs();
}

function remove(job) {
  jobs.delete(job);
  job.row.remove();
}

function startWaitingJobs() {
  const room = PARALLEL_FILES - jobsIn("running", "overdue").length;
  for (const job of jobsIn("waiting").slice(0, room)) {
    run(job);
  }
}

async function run(job) {
  const { file, row, languages } = job;
  job.controller = new AbortController();
  const signal = job.controller.signal;
  const direction = describeDirection(languages);
  row.setState("running", `Translating ${direction}…`);
  const overdueTimer = setTimeout(() => {
    report(job, "overdue", "The translation has not come yet. A long file can take many minutes.");
  }, OVERDUE_MS);

  try {
    await checkFile(file);
    const result = await translateFile(file, languages, row.column, signal);
    row.showResult(result);
    const hasNotes = result.problems.length + result.warnings.length > 0;
    report(job, "done", `Translated ${direction}${hasNotes ? ", with notes to check" : ""}.`);
  } catch (error) {
    if (signal.aborted) {
      return;
    }
    if (error.needsKey) {
      report(job, "locked", "Waiting for the API key.");
      askForKey();
    } else {
      report(job, "failed", error.message);
    }
  } finally {
    clearTimeout(overdueTimer);
  }
  startWaitingJobs();
}

/** Find the faults that would else look like a lost connection. */
async function checkFile(file) {
  if (file.size > maxBytes) {
    throw new RequestError(`The file is too large: the limit is ${formatSize(maxBytes)}.`);
  }
  try {
    await file.arrayBuffer();
  } catch {
    throw new RequestError("This cannot be read. It is a folder, or a file that has changed since it was chosen.");
  }
}

function report(job, state, message) {
  job.row.setState(state, message);
  announce(`${job.file.name}: ${message}`);
}

function describeDirection({ source, target }) {
  if (source === AUTO) {
    return `to ${languageName(target)}`;
  }
  return `from ${languageName(source)} to ${languageName(target)}`;
}

function formatSize(bytes) {
  const [unit, size] = bytes >= 1e6 ? ["MB", bytes / 1e6] : ["kB", bytes / 1e3];
  return `${size.toLocaleString("en", { maximumFractionDigits: 1 })} ${unit}`;
}
