"""A program's messages: their placeholders, escapes, mnemonics and markup."""

import re
import shutil
import subprocess

import docutils.core
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.documents.messages import singular_with_number
from nmt.documents.messages.format_strings import MessageSyntax
from nmt.markup.inline import Inline
from tests.documents.helpers import NOISE, always, backwards, noisy, on_text, same, upper
from tests.documents.message_helpers import message


@pytest.mark.parametrize(
    ("formats", "source", "expected"),
    [
        ("sh", "Wait $s seconds for ${user}", "WAIT $s SECONDS FOR ${user}"),
        ("objc", "%#@files@ and %lld in “%@” by %arg", "%#@files@ AND %lld IN “%@” BY %arg"),
        ("", "%#@files@ for [player]", "%#@files@ FOR [player]"),
        ("lisp", "found ~d file~:p in ~a~%", "FOUND ~d FILE~:p IN ~a~%"),
        ("ruby", "%<n>d items of %{name}", "%<n>d ITEMS OF %{name}"),
        ("qt", "copy %n files to %L1 or %12", "COPY %n FILES TO %L1 OR %12"),
        (
            "i18next",
            "see $t(a.b, {'n': {{n}}}) or <0>{{- x}} now</0>",
            "SEE $t(a.b, {'n': {{n}}}) OR <0>{{- x}} NOW</0>",
        ),
        ("java", "it''s {0,number,integer} or '{'x", "IT''S {0,number,integer} OR '{'X"),
        ("c", '<a href="/u/%s">see</a> 5%% of http://a.org/%s', '<a href="/u/%s">SEE</a> 5%% OF http://a.org/%s'),
        ("c", "100% done", "100% DONE"),
        ("", r"It was saved.\nYou can\ngo.\tDon\'t", r"IT WAS SAVED.\nYOU CAN\nGO.\tDON\'T"),
        ("", r"open C:\new\table now", r"OPEN C:\new\table NOW"),
        (
            "",
            "see :ref:`the start <intro>`, :mod:`os` and `a`_::",
            "SEE :ref:`THE START <intro>`, :mod:`os` AND `a`_::",
        ),
        ("", "read `a guide <http://a.org>`_ *now*, |ver|", "READ `A GUIDE <http://a.org>`_ *NOW*, |ver|"),
        ("", "use B<--force> on I<file>, C<a E<gt> b>", "USE B<--force> ON I<FILE>, C<a E<gt> b>"),
        ("", "see B<ls>(1), L<this|perl/a> or C<< a->b >>", "SEE B<ls>(1), L<THIS|perl/a> OR C<< a->b >>"),
        ("", "read [the terms](%(url)s) [b]now[/b]", "READ [THE TERMS](%(url)s) [b]NOW[/b]"),
        ("", "use `-a' and then `ls', or `a = 'b' `", "USE `-a' AND THEN `ls', OR `a = 'b' `"),
        ("objc", "^[%lld frog](inflect: true) here", "^[%lld FROG](inflect: true) HERE"),
        ("", "the :attribute is (:min) at 10:ab", "THE :attribute IS (:min) AT 10:AB"),
        ("", "see @:a.b, @.lower:c or __name__.", "SEE @:a.b, @.lower:c OR __name__."),
        ("", '<a\n  href="x"\n  class="y z">see</a>', '<a\n  href="x"\n  class="y z">SEE</a>'),
        (
            "",
            "<!DOCTYPE html><style>\np, li { a: b }\n</style>see",
            "<!DOCTYPE html><style>\np, li { a: b }\n</style>SEE",
        ),
        ("", "&Open\tCtrl+Page Up", "&OPEN\tCtrl+Page Up"),
        ("", "<no name>", "<NO NAME>"),
        ("", "<html>\nSee", "<html>\nSEE"),
        ("", "Images (*.png);;All files (*)", "IMAGES (*.png);;ALL FILES (*)"),
    ],
)
def test_only_the_text_is_translated(formats, source, expected):
    assert message(source, upper, formats) == expected
    assert message(source, same, formats) == source


@pytest.mark.parametrize(
    ("source", "segments"),
    [
        (r"It was saved.\nYou can go.", ["It was saved.", "You can go."]),
        ("It goes to\n      Rome by train.", ["It goes to Rome by train."]),
        ("-a      show all", ["-a", "show all"]),
        ("An example::", ["An example:"]),
        ("folder;disk space;", ["folder", "disk space"]),
        ("One file.|Many files.", ["One file.", "Many files."]),
        ("{0} No frog|[1,19] Some frogs|]19,Inf[ Many frogs", ["<1/> No frog", "Some frogs", "Many frogs"]),
        ("(1)[one frog];(2-inf)[many frogs];", ["one frog", "many frogs"]),
        ("old frog|old frogs", ["old frog", "old frogs"]),
        ("a frog |||| frogs", ["a frog", "frogs"]),
        ("It is _not_ one of _TOTAL_", ["It is <1>not</1> one of <2/>"]),
        ("Shift+Delete", []),
        ("%s/%s is 5%% full", ["<1/> is 5% full"]),
        ("Save && E&xit", ["Save & Exit"]),
        ("Close the wi_ndow", ["Close the window"]),
    ],
)
def test_what_the_translator_reads(source, segments):
    seen = []
    message(source, seen=seen)
    assert seen == segments


def test_a_catalogue_can_name_further_placeholders():
    assert message("add $Site$ to $1", placeholders=re.compile(r"\$\w+\$|\$\d")) == "ADD $Site$ TO $1"


@pytest.mark.parametrize(
    ("formats", "source", "expected"),
    [
        ("c", "%s has %s", "%2$s has %1$s"),
        ("c", "%m: %s has %d", "%2$d has %1$s :%m"),
        ("c", "%2$s has %1$d", "%1$d has %2$s"),
        ("c", "%.*s has %d", "%.*s has %d"),
        ("python", "%s has %d", "%s has %d"),
        ("python", "%(a)s has %(b)d", "%(b)d has %(a)s"),
        ("python-brace", "{} has {:d}", "{} has {:d}"),
        ("lisp", "~a has ~d", "~a has ~d"),
        ("", "%s has %d", "%s has %d"),
    ],
)
def test_each_directive_keeps_its_argument(formats, source, expected):
    assert message(source, backwards, formats) == expected


@pytest.mark.parametrize(
    ("formats", "source", "output", "expected"),
    [
        ("c", "a %d", "5 % ", "5 %% %d"),
        ("", "a %d", "5 % ", "5 %% %d"),
        ("", "a", "5 % {x}", "5 % x"),
        ("python-brace", "a {n}", "{b} ", "{{b}} {n}"),
        ("java", "a {0}", "n'est ", "n''est {0}"),
        ("java", "a", "n'est", "n'est"),
        ("qt", "a %1", "%2 ", "% 2 %1"),
        ("sh", "a $n", "$HOME ", "＄HOME $n"),
        ("", "the {name}", "l'", "l’{name}"),
        ("", "An example::", "Ein Beispiel.", "Ein Beispiel::"),
    ],
)
def test_a_translation_adds_no_syntax(formats, source, output, expected):
    assert message(source, on_text(lambda _: output), formats) == expected


def test_a_word_does_not_lengthen_a_variable():
    assert (
        message("the house of $user", lambda segment: [segment[-1], Inline("text", "s Haus")], "sh") == "$user s Haus"
    )


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("Save &As...", "Datei ablegen...", "Datei &ablegen..."),
        ("E&xit", "Beenden", "&Beenden"),
        ("Pre_ferences", "Präferenzen", "Prä_ferenzen"),
        ("_Open", "Öffnen", "Ö_ffnen"),
        ("&Cut and paste", "Cut & Paste", "&Cut && Paste"),
        ("&File...", "ファイル...", "ファイル(&F)..."),
        ("&File", "Файл", "&Файл"),
        ("File(&F)", "Datei", "&Datei"),
    ],
)
def test_a_mnemonic_is_marked_once(source, output, expected):
    assert message(source, always(output)) == expected


@pytest.mark.parametrize(
    "source", ["R&D and Q&A", "a &amp; b", "a & b", "Invalid user_name", "Unknown user_id", "Call _exit first."]
)
def test_what_is_no_mnemonic_is_not_moved(source):
    assert message(source, noisy("§")).replace("§", "") == source


@pytest.mark.parametrize(
    "source",
    ["MMM d, yyyy", "F j, Y", "h:mm a", "yyyy-MM-dd'T'HH:mm", "%A, %B %d", "translator-credits", "default:LTR"],
)
def test_what_is_no_text_is_left_and_counted(source):
    notes = {}
    assert message(source, always("w"), notes=notes) == source
    assert list(notes.values()) == [[1]]


@pytest.mark.parametrize("source", ["May", "a day", "Add", "N/A", "I am", "%d m", "Y"])
def test_short_text_is_no_date(source):
    assert "w" in message(source, noisy("w"))


@pytest.mark.parametrize(
    ("source", "count", "shown"),
    [("%s has %d files", 2, ["%s", "#2"]), ("{0} file", 1, ["#1"]), ("{name} has mail", 1, ["{name}"])],
)
def test_the_translator_sees_a_number_for_the_count(source, count, shown):
    codes = []

    def look(segment):
        codes.extend(inline.text for inline in segment if inline.kind != "text")
        return upper(segment)

    assert message(source, look, count=count).lower() == source
    assert codes == shown


@pytest.mark.parametrize(
    ("singular", "plural", "expected"),
    [
        ("%d file", "%d files", "%d file"),
        ("%s has one file", "%s has %d files", "%s has %d file"),
        ("A file", "%d files", None),
        ("One of one kind", "%d kinds", None),
    ],
)
def test_a_singular_can_be_given_the_number(singular, plural, expected):
    assert singular_with_number(singular, plural, MessageSyntax()) == expected


def test_the_memory_is_asked_for_the_whole_message():
    assert message(" _Open %s\n", memory={"_Open %s": "%s ö_ffnen"}) == " %s ö_ffnen\n"


@given(NOISE, st.sampled_from([upper, backwards]))
def test_docutils_finds_the_same_links(noise, translate):
    source = "Read the `user guide <https://a.org/b>`_ and ``code`` before *all* else."
    translation = message(source, lambda segment: noisy(f"w{noise}w")(translate(segment)))
    tree = docutils.core.publish_doctree(translation, settings_overrides={"report_level": 5})
    found = [(node.tagname, node.get("refuri")) for node in tree[0] if node.tagname in ("reference", "literal")]
    assert sorted(found) == [("literal", None), ("reference", "https://a.org/b")]


@pytest.mark.skipif(not shutil.which("pod2text"), reason="needs Perl")
def test_perl_reads_the_translated_pod():
    translation = message("Use B<-f> on I<a file> in C<dir>", on_text(lambda text: text.replace("a file", "x > y")))
    shown = subprocess.run(["pod2text"], input=f"=pod\n\n{translation}\n", capture_output=True, text=True, check=True)
    assert shown.stdout.strip() == 'Use -f on *x y* in "dir"'
