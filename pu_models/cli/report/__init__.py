"""The HTML report of ``rank``: one page, with no script and nothing fetched."""
