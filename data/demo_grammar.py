"""The demo corpus: synthetic English and German from a small, model-written grammar.

It is everyday and phrasebook language, small enough to learn in a minute. A score on it shows that the commands work,
and says nothing about translating real text. "You" is the polite "Sie", except in "I love you".
"""

import random
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

Pair = tuple[str, str]  # English, German; a sentence gets its capital letter last


class Noun(NamedTuple):
    english: str
    german: str
    gender: int


def pairs(table: str) -> list[Pair]:
    return [(entry.split("=")[0].strip(), entry.split("=")[1].strip()) for entry in table.split("|")]


def nouns(table: str) -> list[Noun]:
    return [Noun(english, german[4:], ("der", "die", "das").index(german[:3])) for english, german in pairs(table)]


GREETINGS = pairs("""hello.=hallo. | hello!=hallo! | hi!=hallo! | hello world!=hallo Welt! | hello, world!=hallo, Welt!
| good morning.=guten Morgen. | good afternoon.=guten Tag. | good evening.=guten Abend. | good night.=gute Nacht.
| goodbye.=auf Wiedersehen. | see you tomorrow.=bis morgen. | see you later.=bis später. | welcome!=willkommen!
| thank you.=danke. | thanks!=danke! | thank you very much.=vielen Dank. | you are welcome.=gern geschehen.
| please.=bitte. | yes.=ja. | no.=nein. | excuse me.=Entschuldigung. | I am sorry.=es tut mir leid.""")
SAYINGS = pairs("""how are you?=wie geht es Ihnen? | how are you today?=wie geht es Ihnen heute?
| I am fine.=mir geht es gut. | I am fine, thank you.=mir geht es gut, danke. | good luck!=viel Glück!
| what is your name?=wie heißen Sie? | nice to meet you.=freut mich. | I love you.=ich liebe dich.
| where are you from?=woher kommen Sie? | where do you live?=wo wohnen Sie? | what time is it?=wie spät ist es?
| I don't understand.=ich verstehe nicht. | I don't know.=ich weiß es nicht. | I need help.=ich brauche Hilfe.
| can you help me?=können Sie mir helfen? | how much is it?=wie viel kostet es? | what is this?=was ist das?
| how much does it cost?=wie viel kostet es? | the bill, please.=die Rechnung, bitte. | it is raining.=es regnet.
| the weather is nice today.=das Wetter ist heute schön. | have a nice day!=einen schönen Tag!
| happy birthday!=alles Gute zum Geburtstag! | this is a test.=das ist ein Test.
| attention is all you need.=Aufmerksamkeit ist alles, was Sie brauchen.""")
PHRASES = GREETINGS + SAYINGS
OPENERS = pairs("""hello=hallo | good morning=guten Morgen | good evening=guten Abend | excuse me=Entschuldigung
| thank you=danke | yes=ja | no=nein""")
NAMES = ["Anna", "Tom", "Maria", "Peter", "John"]
FAMILY = nouns("""mother=die Mutter | father=der Vater | sister=die Schwester | brother=der Bruder | son=der Sohn
| daughter=die Tochter | friend=der Freund""")
PEOPLE = nouns("man=der Mann | woman=die Frau | child=das Kind | teacher=der Lehrer | doctor=der Arzt")
ANIMALS = nouns("animal=das Tier | dog=der Hund | cat=die Katze | horse=das Pferd | mouse=die Maus | fox=der Fuchs")
THINGS = nouns("""book=das Buch | car=das Auto | house=das Haus | table=der Tisch | bag=die Tasche | key=der Schlüssel
| phone=das Telefon | computer=der Computer | jacket=die Jacke | bicycle=das Fahrrad | suitcase=der Koffer""")
TRAVEL = nouns("ticket=die Fahrkarte | room=das Zimmer | taxi=das Taxi | map=die Karte | passport=der Pass")
READING = nouns("book=das Buch | newspaper=die Zeitung | letter=der Brief")
DISHES = nouns("apple=der Apfel | pizza=die Pizza | salad=der Salat | cake=der Kuchen | sandwich=das Sandwich")
FOOD = nouns("bread=das Brot | cheese=der Käse | soup=die Suppe | fish=der Fisch | meat=das Fleisch")
DRINKS = nouns("coffee=der Kaffee | tea=der Tee | water=das Wasser | beer=das Bier | wine=der Wein | milk=die Milch")
PLACES = nouns("""station=der Bahnhof | train station=der Bahnhof | airport=der Flughafen | hotel=das Hotel
| restaurant=das Restaurant | museum=das Museum | bank=die Bank | hospital=das Krankenhaus | toilet=die Toilette
| bathroom=das Badezimmer | supermarket=der Supermarkt | beach=der Strand | school=die Schule | park=der Park""")
CROSSINGS = nouns("street=die Straße | river=der Fluss | bridge=die Brücke | field=das Feld | square=der Platz")
LOOKS = pairs("big=groß | small=klein | old=alt | new=neu | beautiful=schön | red=rot | blue=blau | green=grün")
MOODS = pairs("tired=müde | hungry=hungrig | thirsty=durstig | happy=glücklich | sad=traurig | sick=krank")
TASTES = pairs("good=gut | hot=heiß | cold=kalt | expensive=teuer | cheap=billig")
OF_ANIMALS = pairs("tired=müde | scared=ängstlich | slow=langsam | weak=schwach")
OF_CROSSINGS = pairs("wide=breit | dangerous=gefährlich | dirty=schmutzig | dark=dunkel")
LANGUAGES = pairs("English=Englisch | German=Deutsch | French=Französisch")
HOMES = pairs("Berlin=Berlin | London=London | Munich=München | Germany=Deutschland | England=England")
TIMES = pairs("today=heute | tomorrow=morgen | now=jetzt | on Monday=am Montag")
NUMBERS = pairs("two=zwei | three=drei | four=vier | five=fünf | ten=zehn")
PLURALS = pairs("tickets=Fahrkarten | apples=Äpfel | books=Bücher | rooms=Zimmer | cats=Katzen | dogs=Hunde")
WHEREABOUTS = pairs("""here=hier | at home=zu Hause | in the garden=im Garten | in the kitchen=in der Küche
| in the park=im Park | in the hotel=im Hotel""")

NOMINATIVE, ACCUSATIVE, DATIVE = range(3)  # Each row below has the masculine, the feminine and the neuter.
DEFINITE = (("der", "die", "das"), ("den", "die", "das"), ("dem", "der", "dem"))
STRONG = (("er", "e", "es"), ("en", "e", "es"), ("em", "er", "em"))
WEAK = (("e", "e", "e"), ("en", "e", "e"), ("en", "en", "en"))
EIN_ENDINGS = (("", "e", ""), ("en", "e", ""), ("em", "er", "em"))
EIN_WORDS = {"a": "ein", "no": "kein", "my": "mein", "your": "Ihr", "our": "unser"}


def phrase(determiner: str, noun: Noun, case: int = NOMINATIVE, adjective: Pair | None = None) -> Pair:
    """A noun phrase. Its adjective takes the strong ending only where the determiner has none."""
    ending = WEAK[case][noun.gender]
    if determiner == "the":
        article = DEFINITE[case][noun.gender]
    elif determiner == "this":
        article = "dies" + STRONG[case][noun.gender]
    else:
        article = EIN_WORDS[determiner] + EIN_ENDINGS[case][noun.gender]
        ending = ending if EIN_ENDINGS[case][noun.gender] else STRONG[case][noun.gender]
    english, german = noun.english, noun.german
    if adjective:
        english, german = f"{adjective[0]} {english}", f"{adjective[1]}{ending} {german}"
    return f"{'an' if determiner == 'a' and english[0] in 'aeiou' else determiner} {english}", f"{article} {german}"


def phrases(determiners: str, words: list[Noun], case: int = NOMINATIVE) -> list[Pair]:
    return [phrase(determiner, noun, case) for determiner in determiners.split() for noun in words]


# Subjects, with the person that picks a verb's form: 0 first singular, 1 third singular, 2 plural or polite.
PRONOUNS = [
    ("I", "ich", 0),
    ("he", "er", 1),
    ("she", "sie", 1),
    ("we", "wir", 2),
    ("they", "sie", 2),
    ("you", "Sie", 2),
]
OTHERS = [*phrases("my", FAMILY), *phrases("the", PEOPLE), *zip(NAMES, NAMES, strict=True)]
SUBJECTS = [*PRONOUNS, *((english, german, 1) for english, german in OTHERS)]
AM, BIN, DO = ("am", "is", "are"), ("bin", "ist", "sind"), ("do", "does", "do")
HABE = ("habe", "hat", "haben")
VERBS = [  # English forms, German forms by person, nouns taken with an article, nouns taken without
    ("have has", "habe hat haben", THINGS + TRAVEL + ANIMALS, []),
    ("need needs", "brauche braucht brauchen", THINGS + TRAVEL, DRINKS),
    ("see sees", "sehe sieht sehen", PEOPLE + ANIMALS + THINGS, []),
    ("like likes", "mag mag mögen", ANIMALS, FOOD + DRINKS + DISHES[1:4]),
    ("love loves", "liebe liebt lieben", ANIMALS, FOOD + DRINKS + DISHES[1:4]),
    ("want wants", "will will wollen", DISHES + TRAVEL, DRINKS),
    ("buy buys buying bought", "kaufe kauft kaufen gekauft", THINGS + DISHES, FOOD),
    ("read reads reading read", "lese liest lesen", READING, []),
    ("eat eats eating ate", "esse isst essen gegessen", DISHES, FOOD),
    ("drink drinks drinking drank", "trinke trinkt trinken getrunken", DRINKS[:4:3], DRINKS),
]


def clause(rng: random.Random) -> Iterator[Pair]:
    """One subject, verb and object: stated, denied, asked, reported and, for an action, in other tenses."""
    who, wer, person = rng.choice(PRONOUNS[:1] if rng.random() < 0.25 else rng.choice([PRONOUNS, SUBJECTS]))
    english, german, countable, uncountable = rng.choice(VERBS)
    forms, formen = english.split(), german.split()
    does, tut = forms[person == 1], formen[person]
    if uncountable and rng.random() < 0.5:
        noun = rng.choice(uncountable)
        what, was, nicht = noun.english, noun.german, phrase("no", noun, ACCUSATIVE)[1]
    else:
        noun = rng.choice(countable)
        adjective = rng.choice(LOOKS) if noun in THINGS and rng.random() < 0.5 else None
        determiner = rng.choice(["a", "a", "the", "the", "this"])
        what, was = phrase(determiner, noun, ACCUSATIVE, adjective)
        nicht = phrase("no", noun, ACCUSATIVE, adjective)[1] if determiner == "a" else f"{was} nicht"
    yield f"{who} {does} {what}.", f"{wer} {tut} {was}."
    do_not = DO[person] + rng.choice([" not", "n't"])
    rarer = [
        (f"{who} {do_not} {forms[0]} {what}.", f"{wer} {tut} {nicht}."),
        (f"{DO[person]} {who} {forms[0]} {what}?", f"{tut} {wer} {was}?"),
        (f"I think that {who} {does} {what}.", f"ich glaube, dass {wer} {was} {tut}."),
    ]
    if len(forms) > 2:
        wants, will = ("want", "wants")[person == 1], ("will", "will", "wollen")[person]
        rarer.append((f"{who} {AM[person]} {forms[2]} {what}.", f"{wer} {tut} {was}."))
        rarer.append((f"{who} {wants} to {forms[0]} {what}.", f"{wer} {will} {was} {formen[2]}."))
    if len(formen) > 3:
        rarer.append((f"{who} {forms[3]} {what}.", f"{wer} {HABE[person]} {was} {formen[3]}."))
    yield from rng.sample(rarer, len(rarer) // 3)


def crossings() -> Iterator[Pair]:
    """The adjective alone tells what "it" stands for, and so which gender it takes in German."""
    for animal, place, did_not in product(ANIMALS, CROSSINGS, ("didn't", "did not")):
        (who, wer), (what, was) = phrase("the", animal), phrase("the", place, ACCUSATIVE)
        for meant, (too, zu) in [*product([animal], OF_ANIMALS), *product([place], OF_CROSSINGS)]:
            it = ("er", "sie", "es")[meant.gender]
            english = f"{who} {did_not} cross {what} because it was too {too}."
            yield english, f"{wer} überquerte {was} nicht, weil {it} zu {zu} war."


def people() -> Iterator[Pair]:
    for who, wer, person in SUBJECTS:
        am, bin_, s = AM[person], BIN[person], "s" * (person == 1)
        ending = ("e", "t", "en")[person]
        for state, zustand in MOODS + WHEREABOUTS:
            yield f"{who} {am} {state}.", f"{wer} {bin_} {zustand}."
            yield f"{who} {am} not {state}.", f"{wer} {bin_} nicht {zustand}."
            yield f"{am} {who} {state}?", f"{bin_} {wer} {zustand}?"
        for home, heimat in HOMES:
            yield f"{who} live{s} in {home}.", f"{wer} wohn{ending} in {heimat}."
            yield f"{who} {am} from {home}.", f"{wer} komm{ending} aus {heimat}."
        for language, sprache in LANGUAGES:
            spricht = ("spreche", "spricht", "sprechen")[person]
            yield f"{who} speak{s} {language}.", f"{wer} {spricht} {sprache}."
            yield f"{who} {DO[person]}n't speak {language}.", f"{wer} {spricht} kein {sprache}."
            yield f"{DO[person]} {who} speak {language}?", f"{spricht} {wer} {sprache}?"
            yield f"{who} {am} learning {language}.", f"{wer} lern{ending} {sprache}."


def journeys() -> Iterator[Pair]:
    for (who, wer, person), place in product(PRONOUNS, PLACES):
        going, geht = f"{who} {AM[person]} going to the {place.english}", f"{wer} geh{('e', 't', 'en')[person]}"
        yield f"{going}.", f"{geht} {towards(place)}."
        for when, wann in TIMES:
            yield f"{going} {when}.", f"{geht} {wann} {towards(place)}."
    for (who, wer, person), (mood, laune) in product(PRONOUNS, MOODS):
        english = f"{who} {AM[person]} staying at home because {who} {AM[person]} {mood}."
        yield english, f"{wer} bleib{('e', 't', 'en')[person]} zu Hause, weil {wer} {laune} {BIN[person]}."


def towards(place: Noun) -> str:
    return f"{('zum', 'zur', 'zum')[place.gender]} {place.german}"


def descriptions() -> Iterator[Pair]:
    things = product(phrases("the my this", THINGS) + phrases("the", ANIMALS), LOOKS)
    for (what, was), (how, wie) in [*things, *product(phrases("the", FOOD + DRINKS + DISHES), TASTES)]:
        yield f"{what} is {how}.", f"{was} ist {wie}."
        yield f"{what} is very {how}.", f"{was} ist sehr {wie}."
        yield f"{what} is not {how}.", f"{was} ist nicht {wie}."
    for noun, adjective, determiner in product(THINGS, LOOKS, ("a", "my")):
        what, was = phrase(determiner, noun, NOMINATIVE, adjective)
        yield f"this is {what}.", f"das ist {was}."
    for (what, was), (where, wo) in product(phrases("the my", ANIMALS + THINGS[:2]), WHEREABOUTS):
        yield f"{what} is {where}.", f"{was} ist {wo}."


def phrasebook() -> Iterator[Pair]:
    for what, was in phrases("the", PLACES + ANIMALS + THINGS + TRAVEL) + phrases("my your", FAMILY + THINGS + TRAVEL):
        yield f"where is {what}?", f"wo ist {was}?"
        yield f"do you know where {what} is?", f"wissen Sie, wo {was} ist?"
    for what, was in phrases("the", PLACES, ACCUSATIVE) + phrases("my", THINGS + TRAVEL + FAMILY, ACCUSATIVE):
        yield f"I am looking for {what}.", f"ich suche {was}."
    for place in PLACES:
        yield f"how do I get to the {place.english}?", f"wie komme ich {towards(place)}?"
    for what, was in phrases("the this a", THINGS + DISHES + TRAVEL[:4] + DRINKS[:2]):
        yield f"how much is {what}?", f"wie viel kostet {was}?"
        yield f"how much does {what} cost?", f"wie viel kostet {was}?"
    orders = phrases("a", DISHES + TRAVEL[:4] + DRINKS[:5], ACCUSATIVE)
    orders += [(noun.english, noun.german) for noun in FOOD + DRINKS]
    orders += [(f"a cup of {noun.english}", f"eine Tasse {noun.german}") for noun in DRINKS[:2]]
    orders += [(f"a glass of {noun.english}", f"ein Glas {noun.german}") for noun in DRINKS[2:]]
    orders += [(f"{two} {what}", f"{zwei} {was}") for (two, zwei), (what, was) in product(NUMBERS, PLURALS[:4])]
    for what, was in orders:
        yield f"I would like {what}.", f"ich möchte {was}."
        yield f"I would like {what}, please.", f"ich möchte {was}, bitte."
        yield f"would you like {what}?", f"möchten Sie {was}?"
        yield f"can I have {what}?", f"kann ich {was} haben?"
    for what, was in PLURALS:
        yield f"I like {what}.", f"ich mag {was}."
        yield from ((f"I have {two} {what}.", f"ich habe {zwei} {was}.") for two, zwei in NUMBERS)
    for noun, determiner in product(FAMILY + ANIMALS[1:4], ("my", "our", "your")):
        yield f"this is {phrase(determiner, noun)[0]}.", f"das ist {phrase(determiner, noun)[1]}."
        for english, german, case in (("I love", "ich liebe", ACCUSATIVE), ("I am with", "ich bin bei", DATIVE)):
            whom, wen = phrase(determiner, noun, case)
            yield f"{english} {whom}.", f"{german} {wen}."
    for name in NAMES:
        yield f"my name is {name}.", f"ich heiße {name}."
        yield from ((f"{hello}, {name}!", f"{hallo}, {name}!") for hello, hallo in OPENERS)


def capitalized(pair: Pair) -> Pair:
    return pair[0][0].upper() + pair[0][1:], pair[1][0].upper() + pair[1][1:]


def as_typed(pair: Pair) -> list[Pair]:
    """A sentence in full, then as people also type it: without its last mark, in lower case, or with "I'm"."""
    english, german = capitalized(pair)
    contracted = english.replace("I am ", "I'm ").replace("I would ", "I'd ").replace("What is ", "What's ")
    return [(english, german), (english[:-1], german[:-1]), (english.lower()[:-1], german[:-1]), (contracted, german)]


def corpus() -> dict[str, list[Pair]]:
    """About 12,000 training pairs, and 200 each for validation and test that training holds in no spelling."""
    rng = random.Random(2017)
    famous = [pair for pair in crossings() if pair[0].startswith("the animal didn't cross the street")]
    drawn = [pair for _ in range(2900) for pair in clause(rng)] + list(crossings()) + list(phrasebook())
    for family, size in ((people, 1000), (journeys, 350), (descriptions, 900)):
        drawn += rng.sample(list(family()), size)
    sentences = sorted(set(drawn) - set(famous) - set(PHRASES))
    rng.shuffle(sentences)
    valid, test, sentences = sentences[:200], sentences[200:400], sentences[400:]

    train = [typed for pair in PHRASES + famous for typed in as_typed(pair)]
    for pair in sentences:
        full, bare, lower, contracted = as_typed(pair)
        often = "because" in full[0]  # The hardest rule gets more examples.
        train += [full, contracted] + [bare] * (often or rng.random() < 0.2) + [lower] * (rng.random() < 0.1)
    # A set phrase is one pair, too rare to learn, so each also comes in company.
    short = [pair for pair in sentences if len(pair[0].split()) <= 5 and "," not in pair[0]]
    for (hello, hallo), (english, german) in product(OPENERS, SAYINGS + rng.sample(short, 50)):
        train.append(capitalized((f"{hello}, {english}", f"{hallo}, {german}")))
    for pair in PHRASES * 16:
        first, second = map(capitalized, rng.sample([pair, rng.choice(rng.choice([PHRASES, short]))], 2))
        train.append((f"{first[0]} {second[0]}", f"{first[1]} {second[1]}"))
    train = sorted(set(train))
    rng.shuffle(train)
    return {"train": train, "valid": list(map(capitalized, valid)), "test": list(map(capitalized, test))}
