"""The colours that figures share."""

PLAIN = "#7a8591"
UNCERTAIN = "#d98200"
CHOSEN = "#c2185b"
