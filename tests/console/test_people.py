"""The pages for people, in headless Chromium: a card, a comparison, duplicates and corrections."""

from playwright.sync_api import expect
from rig import ConsoleTest

NAME = "Zoë <img src=x onerror=alert(1)> Quill"


class People(ConsoleTest):
    def test_a_person_is_found_compared_and_merged_with_their_duplicate(self) -> None:
        page, plain = self.page, [self.print_of("plain", finger) for finger in range(2)]
        for finger, subject in enumerate(["a-1", "a-1", "b-2"]):
            flags = ["--shards=2", "--subject", subject, f"--finger={finger + 1}"]
            self.server.run("enroll", self.print_of("gallery", finger), *flags)
        page.goto(self.server.ready["sign_in"])

        self.go_to("Gallery")
        page.get_by_label("Hold back duplicates").check()
        self.drop(plain[0])
        expect(page.locator(".outcomes")).to_contain_text("Already enrolled as a-1")
        self.photograph("people-held")
        page.locator(".outcomes").get_by_role("link", name="a-1").click()
        self.press("Attributes")
        page.get_by_role("dialog").get_by_role("textbox").fill(f"Name={NAME}\nsex=F")
        self.press("Save")
        expect(page.locator("dl.facts")).to_contain_text(NAME)

        self.go_to("Person")
        expect(page.get_by_text("No search yet")).to_be_visible()
        page.locator("input[type=file]").set_input_files(plain)
        first = page.get_by_role("row").nth(1)
        expect(first).to_contain_text("right thumb, right index")
        expect(first.get_by_text(NAME)).to_be_visible()
        self.photograph("people-search")
        page.get_by_label("Hide attributes").check()
        expect(first.get_by_text(NAME)).to_be_hidden()
        page.get_by_label("Hide attributes").uncheck()

        self.go_to("Compare")
        page.get_by_label("Drop the first print here").set_input_files(plain[0])
        page.get_by_label("Drop the second print here").set_input_files(self.print_of("gallery", 0))
        for pane in ["First print", "Second print"]:
            expect(page.get_by_role("img", name=pane).locator(".pair text").nth(9)).to_be_visible()
        self.photograph("people-compare")

        self.server.run("enroll", *plain, "--subject=c-3")
        self.go_to("Gallery")
        page.get_by_role("link", name="Duplicates").click()
        self.press("Find duplicates")
        expect(page.get_by_text("finished: 3 subjects checked")).to_be_visible()
        expect(page.get_by_role("row").nth(1)).to_contain_text("c-3")
        self.photograph("people-duplicates")
        self.press("Merge")
        page.get_by_label("Reason").fill("One person")
        self.press("Merge")
        expect(page.get_by_text("No duplicates")).to_be_visible()

        self.go_to("Gallery")
        page.get_by_label("Subject to look up").fill("quill zoe")
        self.press("Look up")
        page.get_by_role("link", name="a-1").click()
        expect(page.get_by_text("4 prints", exact=True)).to_be_visible()
        self.photograph("people-subject")
        self.press("Undo merge")
        page.get_by_label("Reason").fill("Twins")
        self.press("Undo")
        expect(page.get_by_text("2 prints", exact=True)).to_be_visible()
        self.press("Rename")
        page.get_by_label("New subject").fill("d-4")
        page.get_by_label("Reason").fill("Mistyped")
        self.press("Rename")
        expect(page.get_by_role("heading", name="d-4")).to_be_visible()
        expect(page.locator("dl.facts")).to_contain_text(NAME)
