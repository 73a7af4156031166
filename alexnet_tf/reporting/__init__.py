"""The report: its figures, and the page that holds them."""
