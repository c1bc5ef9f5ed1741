"""How well tokenizers fit some texts, and how long those texts are."""
