"""The page of a server that has a list of languages."""

import pytest
from playwright.sync_api import expect

from tests.families.mozilla_mirror import serving_models

pytestmark = pytest.mark.slow


def test_the_page_shows_a_failed_download_and_translates_through_english(serve, visit):
    with serving_models() as mirror:
        del mirror.files[mirror.path("fr-en")]
        server = serve(languages=["de", "fr"], mirror=mirror.url)
        page = visit(server)
        page.get_by_label("From", exact=True).select_option("de")
        page.get_by_label("To", exact=True).select_option("fr")
        page.locator("textarea").first.fill("Der Frosch")
        expected = server.translate("Der Frosch", source="de", target="fr")["translatedText"]
        expect(page.locator("#translation")).to_contain_text(expected)
        page.get_by_label("From", exact=True).select_option("fr")
        expect(page.get_by_text("could not get its model for fr to en").first).to_be_visible()
