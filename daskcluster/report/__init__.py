"""The terminal summary, plots and the HTML page."""
