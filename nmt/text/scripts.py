"""Writing systems, by their Unicode properties. Each constant goes inside a character class of the `regex` module."""

HAN = r"\p{Han}"
KANA = r"\p{InHiragana}\p{InKatakana}"  # The blocks also have the signs that both scripts share, such as ー.
HANGUL = r"\p{Hangul}"

# Chinese and Japanese have no spaces between words, so any of their characters may begin a word.
UNSPACED = rf"{HAN}{KANA}\p{{Bopomofo}}\p{{InCJKSymbolsAndPunctuation}}"
UNSPACED_LANGUAGES = frozenset({"zh", "yue", "ja"})

# These are emoji, and the symbols that people use like them. ©, ® and arrows are ordinary text.
PICTURES = (
    r"\p{Emoji_Presentation}\p{InMiscellaneousSymbols}\p{InDingbats}\p{InMiscellaneousSymbolsAndArrows}"
    r"\u23e9-\u23fa"  # These are the buttons of a media player.
    r"\U0001f000-\U0001faff"  # These blocks hold tiles, cards and pictographs, with room for those to come.
)
