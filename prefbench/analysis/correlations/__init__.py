"""How tastes for items go together across people, and how sure that is."""
