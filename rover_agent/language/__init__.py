"""What a query means: its structure, and the English that fills it in. No model is used."""
