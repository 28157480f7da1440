"""Finding template code, and keeping text from becoming any. Jinja says what is live."""

import html

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.documents.templates import escape_template_syntax, find_template_code

VALUES = [
    "{{ user.name }}",
    "{{ a\n  | join('}} <b></b>') }}",
    "{{ '{{' }}",
    "{{{ body }}}",
    "{!! $body !!}",
    '{% trans "A dog" %}',
    "{% raw %}{{ name }}{% endraw %}",
    "{% raw %}{% if a %}{% endraw %}",
    '{{< ref "a.md" >}}',
    "<%= link_to 'What to do', a %>",
    "<%- body %>",
    "<?= $a ?>",
    "<?php echo $user->name; ?>",
    "<?php the_title(); ?>",
    "${f({a: 1})}",
    '@ViewData["The title"]',
    '@Html.ActionLink("Go back", "Index")',
    "@(item.Price * 2)",
]
STATEMENTS = [
    "{% if a > 1 and\n b < 2 %}",
    "{# It's <b>old</b>. #}",
    "{% comment %}Not {{ shown }}.{% endcomment %}",
    "{%- highlight c -%}\nint a;\n\nint b;\n{%- endhighlight -%}",
    "{{< highlight go >}}a := 1{{< /highlight >}}",
    "{{#each dogs}}",
    "{{/each}}",
    "{{else}}",
    "{{!-- a }} b --}}",
    "{{- range .Pages }}",
    "{{ end }}",
    "<% if a %>",
    "<%- if a -%>",
    "<%= form_with do |f| %>",
    "<?php if ($a): ?>",
    "<?php\n$a = '<p>b</p>';\n?>",
    "@let a = b.c;",
    "@foreach ($a as $b)",
    "@endforeach",
    '@{\n  if (a) { title = "<b>A dog</b>"; }\n}',
    "@* It is <b>old</b>. *@",
    "{% block bodyclass %}{{ block.super }} dark{% endblock %}",
]


def found(text):
    return [(text[code.start : code.end], code.is_value) for code in find_template_code(text)]


@pytest.mark.parametrize("code", VALUES + STATEMENTS)
def test_code_is_found_whole(code):
    assert found(f"It's {code} and {code} too") == [(code, code in VALUES)] * 2


@pytest.mark.parametrize(
    "text",
    ["a {b} c}", "<code>{{</code> and <code>}}</code>", "# A {#a}\n# B {#b}", "me@if.org", "<?xml a?>", "5 <% 6"],
)
def test_prose_is_no_code(text):
    assert found(text) == []


def test_angulars_blocks_end_at_their_own_braces():
    text = "} @if (f(a) > 1) { {n, plural, other {dogs} } } @else {b} }"
    assert [code for code, _ in found(text)] == ["@if (f(a) > 1) {", "}", "@else {", "}"]


def test_razors_blocks_go_on_at_else():
    text = "@model List<Dog>\n@foreach (var a in b) { @if (a)\n{ c }\nelse if (d) { e } else { f } } g } else { h }"
    codes = ["@model List<Dog>", "@foreach (var a in b) {", "@if (a)\n{", "}\nelse if (d) {", "} else {", "}", "}"]
    assert found(text) == [(code, False) for code in codes]


def test_the_text_in_a_raw_block_or_a_paired_shortcode_is_no_code():
    assert found("{% raw %}Hi {{ a }}{% endraw %}{{% note %}}Hi{{% /note %}}") == [
        ("{% raw %}", False),
        ("{{ a }}", True),
        ("{% endraw %}", False),
        ("{{% note %}}", False),
        ("{{% /note %}}", False),
    ]


@given(st.lists(st.lists(st.sampled_from([*"{}%#$<>?! a", "{a}", "@if (a) ", "@a.b", "php"])).map("".join), max_size=3))
def test_escaped_text_reads_the_same_and_is_never_live(texts):
    output = ""
    for text in texts:
        output += escape_template_syntax(text, output)
    assert html.unescape(output) == "".join(texts)
    assert jinja2.Template(output).render() == output
    assert found(output) == []


def test_a_name_in_braces_stays_readable():
    assert escape_template_syntax("50% of {name} at me@a.org") == "50% of {name} at me@a.org"
