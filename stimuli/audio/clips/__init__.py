"""The audio served to participants: prepared clips, cut segments and listening checks."""
