// Cutting a text into pieces that can be translated apart. A piece is a sentence, or several.
// The server finds the sentences itself, so a missed cut costs only time, where a wrong cut would spoil a translation.

// As Python splits, since the server counts such words.
const WORD = /(?:[^\s\x1c-\x1f\x85]|\ufeff)+/g;

// These mirror `nmt/text/wrapping.py`: lines stay together wherever it might read them as one.
const ENDS_SENTENCE = /[.!?:。！？]["'”“’»)\]]{0,3}$/;
const STARTS_ITEM = /^(?:[-*+•>#|[]|\d{1,3}[.)] )/;
const MIN_WRAPPED_WORDS = 4;
const MAX_WRAPPED_LINE_LENGTH = 500;

// A stop may belong to an abbreviation. It is trusted after a long word, or before a word as short as an article.
const AFTER_LONG_WORD = /(?<=\p{L}{7}[.!]|\p{L}{2}\?) +(?=[\p{Lu}\p{Lo}])/u;
const BEFORE_SHORT_WORD = /(?<=\p{Ll}{4}[.!]) +(?=\p{Lu}\p{Ll}{0,2} )/u;
const SENTENCE_GAP = new RegExp(`${AFTER_LONG_WORD.source}|${BEFORE_SHORT_WORD.source}`, "gu");

// A piece of this length is cut at the next likely place, even if that is not a certain one.
const LONG_PIECE_LENGTH = 2000;

/** The words of a text, each with its `text` and the offsets of its `start` and its `end`. */
export function findWords(text) {
  return Array.from(text.matchAll(WORD), (match) => ({
    text: match[0],
    start: match.index,
    end: match.index + match[0].length,
  }));
}

/**
 * Cut a text into pieces. Each has its `text`, that text's `start`, and the white space `before` and `after` it.
 * `isInline` says that it shares its line with other pieces.
 */
export function splitText(text) {
  const pieces = [];
  for (const paragraph of findParagraphs(text)) {
    const sentences = findSentences(text, paragraph);
    for (const { start, end } of sentences) {
      pieces.push({ text: text.slice(start, end), start, before: "", after: "", isInline: sentences.length > 1 });
    }
  }

  let previous = null;
  for (const piece of pieces) {
    if (previous) {
      // A line's indentation belongs to the piece that follows it.
      const gap = text.slice(previous.start + previous.text.length, piece.start);
      const cut = gap.includes("\n") ? gap.lastIndexOf("\n") + 1 : gap.length;
      previous.after = gap.slice(0, cut);
      piece.before = gap.slice(cut);
    } else {
      piece.before = text.slice(0, piece.start);
    }
    previous = piece;
  }
  return pieces;
}

/** The spans of the lines that have any text. The lines that a sentence may be wrapped over share one span. */
function findParagraphs(text) {
  const paragraphs = [];
  let offset = 0;
  let previousLine = "";
  for (const untrimmed of text.split("\n")) {
    const line = untrimmed.trim();
    if (line) {
      const start = offset + untrimmed.indexOf(line);
      const end = start + line.length;
      const last = paragraphs.at(-1);
      if (mayRunOn(previousLine, line) && (last.end - last.start < LONG_PIECE_LENGTH || /^\p{Ll}/u.test(line))) {
        last.end = end;
        last.isWrapped = true;
      } else {
        paragraphs.push({ start, end, isWrapped: false });
      }
    }
    previousLine = line;
    offset += untrimmed.length + 1;
  }
  return paragraphs;
}

function mayRunOn(line, following) {
  if (Math.max(line.length, following.length) > MAX_WRAPPED_LINE_LENGTH) {
    return false;
  }
  return !ENDS_SENTENCE.test(line) && !STARTS_ITEM.test(following) && findWords(line).length >= MIN_WRAPPED_WORDS;
}

/** The spans of a paragraph's sentences. Wrapped lines stay whole, since the server knows them by their lengths. */
function findSentences(text, paragraph) {
  if (paragraph.isWrapped) {
    return [paragraph];
  }
  const sentences = [];
  let start = paragraph.start;
  for (const gap of text.slice(paragraph.start, paragraph.end).matchAll(SENTENCE_GAP)) {
    const end = paragraph.start + gap.index;
    if (end - start >= LONG_PIECE_LENGTH || !leavesSomethingOpen(text.slice(start, end))) {
      sentences.push({ start, end });
      start = end + gap[0].length;
    }
  }
  sentences.push({ start, end: paragraph.end });
  return sentences;
}

/** Whether a quotation, a bracket or markup may go on after this text. */
function leavesSomethingOpen(text) {
  const delimiters = text.match(/["“”„«»`()[\]{}]/g) ?? [];
  return delimiters.length % 2 === 1 || /<\w|\{\w+,/.test(text);
}
