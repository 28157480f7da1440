"""Which language a text is in, by py3langid. Its tables take a second and 100 MB, so they are loaded on first use."""

import functools
import threading
from typing import Any

from nmt.text.languages import base_language

# A few of each language's commonest words show at once that most lines need no closer look.
_COMMON_WORDS = {
    "en": """a about after all also an and any are as at be been before but by can could did do does down during each
        for from had has have he her here him his how i if in into is it its just me more my near next no not now of off
        on one or other our out outside over please s she should so some t than thank thanks that the their them then
        there these they this three through to two under up us very was we were what when where which while who why will
        with would yes you your""",
    "de": """aber als am an auch auf aus bei bis bitte danke das dass dem den der des die du ein eine einem einen einer
        er es für gut guten habe haben hat heute ich ihr ihre im in ist
        kann kein keine leider mein meine mich mir mit nach nicht noch nur
        oder schon sehr sich sie sind so und uns vom von vor war was werden wie wir wird wurde zu zum zur über""",
    "fr": """a à au aux avec ce cette d dans de des du elle en est et il ils j je l la le les mais merci mon n ne nous
        on ou par pas plus pour qu que qui s sa se ses son sont sur très tu un une votre vous""",
    "es": """a al como con de del el en es esta está este gracias ha hay la las lo los más me mi muy no para pero por
        que qué se su sus un una y ya""",
    "it": """a al alla anche che ci come con da del della di è e gli grazie ha ho i il in la le ma mi molto nel non per
        più questo si sono su un una""",
    "pt": """a ao as com como da das de do dos é e em está eu foi mais mas muito na não no o os para por que se seu sua
        um uma você""",
    "nl": """aan als bij dat de die dit een en er heb heeft het hij ik in is je maar met naar niet ook op te u van voor
        was we wij zijn""",
    "ro": "a al am au ca că care ce cu de din este în la lui mai nu o pe pentru se să și şi sunt un",
    "pl": "ale co czy dla do i jak jest jestem już ma mnie na nie o od po się są tak to w z za że",
    "cs": "a ale co do jak je jsem jsou k na není o od po pro s se si tak to v ve z za že",
    "sv": "att av de den det du en ett för han har hon i inte jag kan med men och om på som till var vi är",
    "da": "af at de den der det du en er et for han har hun i ikke jeg kan med men og om på som til var vi",
    "fi": "ei että hän ja jos kanssa kun minä mitä mutta myös niin oli olen on ovat se sinä tai tämä",
    "hu": "a az csak egy el én és ez ha hogy is már meg mint nagyon nem vagy van volt",
    "tr": "ama bana ben bir bu çok da daha de değil gibi için ile lütfen mi ne sen var ve yok",
    "id": "ada adalah akan anda dan dari dengan di ini itu kami ke pada saya tidak untuk yang",
    "ru": "а бы был в вы да для его и из как мне мы на не но о он она по с так то у что это я",
}
FUNCTION_WORDS = {language: frozenset(words.split()) for language, words in _COMMON_WORDS.items()}

# The identifier cannot be trusted to tell these apart in a sentence.
_CLOSE_RELATIVES = [
    {"no", "nb", "nn", "da"},
    {"hr", "bs", "sr"},
    {"id", "ms"},
    {"zh", "yue", "wuu"},
    {"ar", "arz", "ary"},
    {"es", "gl", "ext", "an"},
    {"nl", "af"},
    {"cs", "sk"},
]
_load_lock = threading.Lock()


def identifier() -> Any:
    """py3langid's identifier. All threads share it, so none may change it."""
    with _load_lock:
        return _load_identifier()


def close_relatives(language: str) -> set[str]:
    """A language, together with those that the identifier may take it for."""
    return next((relatives for relatives in _CLOSE_RELATIVES if language in relatives), {language})


def count_foreign_function_words(words: set[str], language: str) -> int:
    """The largest number of `words` that are function words of any one other language.

    The count is 0 if any of them is a function word of `language`, or if its function words are not known.
    """
    if language not in FUNCTION_WORDS or not words.isdisjoint(FUNCTION_WORDS[language]):
        return 0
    return max(len(words & function_words) for function_words in FUNCTION_WORDS.values())


def is_another_language(text: str, language: str, odds: float) -> bool:
    """Whether a text is more than `odds` times as likely to be in another language as in `language`.

    Close relatives count as the same language. If the identifier does not know `language`, the answer is no.
    """
    if not knows_language(language):
        return False
    family = _labels_of_family(language)
    ranking = identifier().rank(text)
    _, best_probability = ranking[0]
    family_probability = sum(probability for label, probability in ranking if label in family)
    return best_probability > odds * family_probability


def likeliest_language(text: str) -> str:
    label, _ = identifier().classify(text)
    return base_language(label)


def knows_language(language: str) -> bool:
    return language in _known_languages()


@functools.cache
def _known_languages() -> set[str]:
    return set(map(base_language, identifier().labels))


@functools.cache
def _labels_of_family(language: str) -> set[str]:
    return {label for label in identifier().labels if base_language(label) in close_relatives(language)}


@functools.cache
def _load_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
