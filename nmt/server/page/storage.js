// What the page remembers. A browser may refuse to store anything, and the page then works without it.

function read(storageName, name) {
  try {
    return window[storageName].getItem(`nmt.${name}`);
  } catch {
    return null;
  }
}

function write(storageName, name, value) {
  try {
    window[storageName].setItem(`nmt.${name}`, value);
  } catch {
    // The storage is full or forbidden.
  }
}

/** The text is kept only for as long as its tab. */
export function saveText(text) {
  write("sessionStorage", "text", text);
}

export function savedText() {
  return read("sessionStorage", "text") ?? "";
}

/** The address holds the languages for this tab and for bookmarks, and the storage holds them for the next visit. */
export function saveLanguages(source, target) {
  const query = new URLSearchParams({ source, target });
  history.replaceState(null, "", `?${query}`);
  write("localStorage", "languages", query.toString());
}

export function savedLanguages() {
  const address = new URLSearchParams(location.search);
  const stored = new URLSearchParams(read("localStorage", "languages") ?? "");
  return {
    source: address.get("source") ?? stored.get("source"),
    target: address.get("target") ?? stored.get("target"),
  };
}
