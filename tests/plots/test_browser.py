"""The attention page in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from nmt.model.arrays import load_network
from nmt.plots.attention import Selection, record_attention
from nmt.plots.page import write_page
from tests.families.helpers import our_model

SENTENCE = "a </script><script>ran=1</script><img src=x onerror=ran=1>"
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --dump-dom"

# Added to the page: in each view, point at the third piece and note what the page then shows.
VISIT = """<script>
const get = id => document.getElementById(id);
const texts = selector => [...document.querySelectorAll(selector)].map(row => row.textContent);
const seen = {ran: "ran" in window, sentence: get("sentence").textContent, views: []};
for (const [kind, layer, head] of %s) {
  for (const [id, value] of Object.entries({kind, layer, head})) {
    get(id).value = value;
    get(id).dispatchEvent(new Event("change"));
  }
  get("queries").children[2].dispatchEvent(new MouseEvent("mouseenter"));
  seen.views.push(["#queries div", "#keys bdi", "#keys output"].map(texts));
}
document.body.append(Object.assign(document.createElement("pre"), {textContent: JSON.stringify(seen)}));
</script>"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_pointing_at_a_piece_shows_its_weights_and_the_sentence_runs_nothing(tmp_path):
    model = our_model(max_positions=80)
    for weight in (weight for name, weight in load_network(model).weights().items() if weight.dim() == 2):
        weight *= 2  # sharper attention, so that one head cannot pass for another
    attention, page = record_attention(model, SENTENCE), Path("page.html").resolve()
    write_page(attention, page, Selection())
    views = [("decoder", 3, 1), ("encoder", 1, 3), ("cross", 2, 2), ("cross", 1, 0)]
    page.write_text(page.read_text() + VISIT % json.dumps(views))

    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    command = ["chromium", *FLAGS.split(), *as_root, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1]))

    assert (seen["ran"], seen["sentence"]) == (False, SENTENCE)
    for (kind, layer, head), (queries, keys, shares) in zip(views, seen["views"], strict=True):
        expected = attention.maps[kind]
        assert (queries, keys) == (expected.queries, expected.keys)
        heads = expected.weights[layer - 1, :, 2]
        shown = [int(share.rstrip("%") or 0) / 100 for share in shares]
        np.testing.assert_allclose(shown, heads[head - 1] if head else heads.mean(0), atol=0.0075)
