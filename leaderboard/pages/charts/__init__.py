"""Plotly figures, each with the table that it is drawn from. static/js/charts.js draws and themes them."""
