"""Reading a report as a browser would."""

from bs4 import BeautifulSoup


def read_page(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def table_under(page, title):
    """The rows of a section's first table, by their first cell."""
    rows = page.find("h2", string=title).find_next("tbody").find_all("tr")
    cells = [[cell.get_text() for cell in row.find_all("td")] for row in rows]
    return {first: rest for first, *rest in cells}
