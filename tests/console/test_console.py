"""An examiner's work in headless Chromium. `make test-console` runs it."""

import hashlib
import shutil

from playwright.sync_api import expect
from rig import ConsoleTest

MARKUP = "<img src=x onerror=alert(1)>\"'&amp;"


class Examiner(ConsoleTest):
    def test_a_marked_latent_finds_its_mate_and_names_stay_text(self) -> None:
        page = self.page
        subject, case = f"Doe {MARKUP}", f"24/07?# {MARKUP}"
        latent = shutil.copy(self.print_of("latent", 0), self.folder / f"lift {MARKUP}.png")
        self.server.run("enroll", "--shards=2", self.print_of("gallery", 1))
        self.server.run("enroll", self.print_of("gallery", 0), "--subject", subject, "--finger=2")

        page.goto(self.server.ready["sign_in"])
        self.drop(latent)
        self.assertNotIn("sign-in", page.url)
        expect(page.get_by_text("IQ ")).to_be_visible()
        self.press("Outline")
        self.drag("Original", (0.05, 0.05), (0.95, 0.05), (0.95, 0.95), (0.5, 0.98), (0.05, 0.95))
        expect(page.get_by_text("Region drawn", exact=True)).to_be_visible()
        with page.expect_response("**/v1/search") as search:
            self.press("Search")
        mate = search.value.json()["probes"][0]["result"]["candidates"][0]

        expect(page.locator(".candidates [aria-current]")).to_contain_text(subject)
        numbers = [str(number + 1) for number in range(len(mate["pairs"]))]
        self.assertGreater(len(numbers), 5)
        for pane in ["Latent", "Candidate"]:
            viewer = page.get_by_role("img", name=pane, exact=True)
            expect(viewer.locator("canvas")).to_be_visible()
            expect(viewer.locator(".pair text")).to_have_text(numbers)
        before = self.pair_positions()
        self.drag("Candidate", (0.5, 0.5), (0.7, 0.5))
        page.evaluate("() => new Promise(requestAnimationFrame)")
        after = self.pair_positions()
        self.assertGreater(after[0][0] - before[0][0], 50, "the latent pans with the candidate")
        misfits = sorted(abs(a - b) for a, b in zip(*after, strict=True))
        self.assertLess(misfits[len(misfits) // 2], 20, "the pairs lie alike in both panes")

        page.keyboard.press("ArrowDown")
        expect(page.locator(".candidates [aria-current]")).not_to_contain_text(subject)
        page.keyboard.press("ArrowUp")
        expect(page.locator(".score:visible")).not_to_have_count(0)
        page.keyboard.press("h")
        expect(page.locator(".score:visible")).to_have_count(0)

        expect(page.get_by_role("img", name="Candidate").locator("canvas")).to_be_visible()
        page.keyboard.press("i")
        page.get_by_label("Case, new or existing").fill(case)
        self.press("Keep")
        page.get_by_role("dialog").get_by_label("Note").fill(MARKUP)
        self.press("Record")
        expect(page.locator(".candidates [aria-current]")).to_contain_text("Identification")
        page.get_by_role("link", name=case).click()
        expect(page.get_by_role("row").filter(has_text=subject).first).to_be_visible()
        expect(page.locator("main img")).to_have_count(0)

        report = self.read_report().replace(" ", "")
        file_hash = hashlib.sha256(latent.read_bytes()).hexdigest()
        generation = search.value.json()["probes"][0]["result"]["generation"]
        phrases = ["region of 5 corners", "leads, not identifications", "NOT YET VERIFIED"]
        for text in [subject, case, latent.name, file_hash, generation, *phrases]:
            self.assertIn(text.replace(" ", ""), report)

    def pair_positions(self) -> list[list[float]]:
        """For each pane, x and then y of every paired minutia."""
        positions: list[list[float]] = self.page.locator(".viewer").evaluate_all(
            """panes => panes.map(pane => [...pane.querySelectorAll('.pair .edge')]
                .map(ring => ring.getBBox()).flatMap(box => [box.x, box.y]))"""
        )
        return positions

    def test_a_filed_latent_meets_its_mate_after_a_restart(self) -> None:
        page, mate = self.page, self.print_of("gallery", 2)
        self.server.run("enroll", "--shards=2", self.print_of("gallery", 1))
        page.goto(self.server.ready["console"])
        page.get_by_label("Token").fill((self.server.data / "admin.token").read_text())
        self.press("Sign in")
        self.drop(self.print_of("plain", 2))
        self.press("File as unsolved")
        page.get_by_label("Case, new or existing").fill("Mill Lane")
        self.press("Keep")
        expect(page.get_by_text("Filed as unsolved")).to_be_visible()
        self.go_to("Unsolved")
        expect(page.get_by_text("Every filed latent has met every print")).to_be_visible()
        expect(page.get_by_text("No pair waits for review")).to_be_visible()

        self.server.restart()
        self.go_to("Gallery")
        self.drop(mate)
        expect(page.locator(".outcomes")).to_contain_text("added")
        self.go_to("Unsolved")
        lead = page.get_by_role("row").filter(has_text=mate.stem)
        expect(lead).to_contain_text("Mill Lane")
        lead.get_by_role("link", name="Review").click()
        expect(page.locator(".pair").first).to_be_visible()
        expect(page.get_by_role("img", name="Candidate").locator("canvas")).to_be_visible()
        self.press("Inconclusive")
        expect(page.locator(".candidates")).to_contain_text("Inconclusive")
        self.go_to("Unsolved")
        expect(page.get_by_text("No pair waits for review")).to_be_visible()

        self.go_to("Gallery")
        page.get_by_role("link", name=mate.stem).click()
        self.press("Delete subject")
        self.press("Delete")
        expect(page.get_by_text("1 print of 1 subject")).to_be_visible()
        self.press("Sign out")
        expect(page.get_by_label("Token")).to_be_visible()
