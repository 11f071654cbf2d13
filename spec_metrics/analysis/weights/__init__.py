"""How many rows of traffic each label stands for."""
