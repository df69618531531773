"""The report of a fit: its tables, figures and page."""
