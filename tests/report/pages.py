"""Hostile texts, and what a person does on the page."""

import pandas as pd

MARKUP = "</script><img src=x onerror=alert(1)><b>bold</b>"
PROVIDERS = ["alder", MARKUP, r"$\frac{$ & co", "=1+1", "北京" + "x" * 90]
TARGET = "<i>paid</i>"
NO_AUDIT = {"enabled": False}
LABELS_ONLY = {"valuation": {"methods": []}, "audit": NO_AUDIT}
# What is left of a phone's screen between its browser's bars.
PHONE = {"width": 390, "height": 664}


def column(page, heading):
    place = page.locator("#row-table th").all_text_contents().index(heading) + 1
    return page.locator(f"#row-table td:nth-child({place})").all_text_contents()


def all_ids(page):
    """Of the rows that match, from this page to the last."""
    return page.evaluate("""() => {
        const next = document.getElementById("row-next"), ids = [];
        for (;; next.click()) {
            document.querySelectorAll("td.id").forEach(cell => ids.push(cell.textContent));
            if (next.disabled) return ids;
        }
    }""")


def sort_by(page, heading):
    page.locator("#row-table th").get_by_role("button", name=heading, exact=True).click()


def choose(page, name, option):
    page.get_by_label(name, exact=True).select_option(label=option)


def grid(page, selector):
    """A table's body and foot, by the text of each line's first cell."""
    script = (
        "table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    )
    headings, *lines = page.eval_on_selector(selector, script)
    return pd.DataFrame(lines, columns=headings).set_index(headings[0])


def on_first_screen(page):
    """The findings' headlines that a phone shows whole, before any scrolling."""
    page.set_viewport_size(PHONE)
    return page.eval_on_selector_all(
        "#findings li > a",
        """all => all.filter(one => one.getBoundingClientRect().bottom <= innerHeight)
                     .map(one => one.textContent)""",
    )
