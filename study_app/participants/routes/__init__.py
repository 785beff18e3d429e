"""The participant's HTTP routes, from consent to the ending page."""
